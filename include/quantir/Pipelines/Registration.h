//===- Registration.h - All of QuantIR in one call ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_PIPELINES_REGISTRATION_H
#define QUANTIR_PIPELINES_REGISTRATION_H

#include "mlir/IR/DialectRegistry.h"

namespace quantir {

/// Adds our ops, every built-in kernel, and the upstream dialects and
/// interfaces that our pipelines need.
void registerEverything(mlir::DialectRegistry &registry);

/// Makes our passes and `--quant-lower` known by name.
void registerPassesAndPipelines();

/// Makes a program's `--version` name QuantIR's version.
void registerVersionPrinter();

} // namespace quantir

#endif // QUANTIR_PIPELINES_REGISTRATION_H
