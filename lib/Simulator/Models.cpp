//===- Models.cpp - What the vendors' models have in common ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Models.h"

#include "llvm/Support/Endian.h"

#include <cmath>

using namespace llvm;
using namespace quantir::sim;

void quantir::sim::multiplyAdd(Thread &thread, const fltSemantics &semantics) {
  size_t size = thread.getResult().size();
  for (unsigned operand = 0; operand < 3; ++operand)
    size = std::min(size, thread.getBytes(operand).size());
  for (size_t offset = 0; offset + 2 <= size; offset += 2) {
    auto read = [&](unsigned operand) {
      const uint8_t *bytes = &thread.getBytes(operand)[offset];
      return APFloat(semantics, APInt(16, support::endian::read16le(bytes)));
    };
    APFloat value = read(0);
    value.fusedMultiplyAdd(read(1), read(2), APFloat::rmNearestTiesToEven);
    support::endian::write16le(&thread.getResult()[offset],
                               value.bitcastToAPInt().getZExtValue());
  }
}

Decoder::Decoder(const fltSemantics &semantics)
    : bits(APFloat::getSizeInBits(semantics)) {
  for (unsigned code = 0; code < 1U << bits; ++code) {
    APFloat value(semantics, APInt(bits, code));
    // APFloat would convert the NaN of E8M0 to an infinity.
    values.push_back(value.isNaN() ? NAN : value.convertToFloat());
  }
}

Decoder::Decoder(unsigned bits, bool isSigned) : bits(bits) {
  for (unsigned code = 0; code < 1U << bits; ++code)
    values.push_back(isSigned ? float(SignExtend32(code, bits)) : float(code));
}

const Decoder &Decoder::get(Element element) {
  // In the order of `Element`.
  static const Decoder kDecoders[] = {
      Decoder(8, /*isSigned=*/true),      Decoder(8, /*isSigned=*/false),
      Decoder(4, /*isSigned=*/true),      Decoder(4, /*isSigned=*/false),
      Decoder(APFloat::IEEEhalf()),       Decoder(APFloat::BFloat()),
      Decoder(APFloat::Float8E4M3FN()),   Decoder(APFloat::Float8E5M2()),
      Decoder(APFloat::Float8E4M3FNUZ()), Decoder(APFloat::Float8E5M2FNUZ()),
      Decoder(APFloat::Float4E2M1FN()),   Decoder(APFloat::Float8E8M0FNU()),
  };
  return kDecoders[unsigned(element)];
}
