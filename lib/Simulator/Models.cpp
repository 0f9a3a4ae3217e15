//===- Models.cpp - What the vendors' models have in common ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Models.h"

#include <cmath>

using namespace llvm;
using namespace quantir::sim;

Decoder::Decoder(const fltSemantics &semantics)
    : bits(APFloat::getSizeInBits(semantics)) {
  for (unsigned code = 0; code < 1U << bits; ++code) {
    APFloat value(semantics, APInt(bits, code));
    // APFloat would convert the NaN of E8M0 to an infinity.
    values.push_back(value.isNaN() ? NAN : value.convertToFloat());
  }
}

Decoder::Decoder(unsigned signedBits) : bits(signedBits) {
  for (unsigned code = 0; code < 1U << bits; ++code)
    values.push_back(float(SignExtend32(code, bits)));
}

const Decoder &Decoder::get(Element element) {
  // In the order of `Element`.
  static const Decoder kDecoders[] = {
      Decoder(8),
      Decoder(APFloat::IEEEhalf()),
      Decoder(APFloat::BFloat()),
      Decoder(APFloat::Float8E4M3FN()),
      Decoder(APFloat::Float8E5M2()),
      Decoder(APFloat::Float4E2M1FN()),
      Decoder(APFloat::Float8E8M0FNU()),
  };
  return kDecoders[unsigned(element)];
}
