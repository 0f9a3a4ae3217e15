//===- Bytecode.h - Versioned bytecode ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_DIALECT_BYTECODE_H
#define QUANTIR_LIB_DIALECT_BYTECODE_H

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/IR/Operation.h"

namespace quantir {

/// Leads every public op's properties and every attribute. Raise it when an
/// older reader would misread new files, and keep reading the older versions.
constexpr uint64_t kBytecodeVersion = 1;
/// That of a recipe with options for delayed scaling, and of no other.
constexpr uint64_t kDelayVersion = 2;

/// Fails if `subject` was written in a version that this build does not know.
mlir::FailureOr<uint64_t> readVersion(mlir::DialectBytecodeReader &reader,
                                      llvm::StringRef subject,
                                      uint64_t latest = kBytecodeVersion);

/// Properties are a dictionary, so adding an optional one keeps old files
/// valid.
template <typename Op>
mlir::LogicalResult readVersionedProperties(mlir::DialectBytecodeReader &reader,
                                            mlir::OperationState &state) {
  mlir::DictionaryAttr properties;
  if (failed(readVersion(reader, Op::getOperationName())) ||
      failed(reader.readAttribute(properties)))
    return mlir::failure();
  return Op::setPropertiesFromAttr(
      state.getOrAddProperties<typename Op::Properties>(), properties,
      [&] { return reader.emitError(); });
}

void writeVersionedProperties(mlir::DialectBytecodeWriter &writer,
                              mlir::Operation *op);

/// Teaches `dialect` to read and write our attributes.
void addBytecodeInterface(mlir::Dialect &dialect);

} // namespace quantir

#endif // QUANTIR_LIB_DIALECT_BYTECODE_H
