//===- SimulatedDriver.h - The simulator behind the driver table ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_EXECUTION_SIMULATEDDRIVER_H
#define QUANTIR_LIB_EXECUTION_SIMULATEDDRIVER_H

#include "quantir/Runtime/Driver.h"
#include "quantir/Selection/Chip.h"
#include "quantir/Simulator/Device.h"
#include "llvm/IR/Module.h"

namespace quantir {

class SimulatedDriver {
public:
  static llvm::Expected<std::unique_ptr<SimulatedDriver>>
  create(const Chip &chip, const llvm::Module &kernels);

  sim::Device &getDevice() { return *device; }
  const QuantirDriver &getTable() const { return table; }

private:
  SimulatedDriver();
  /// Keeps the message, and gives the table's status.
  int record(llvm::Error error);
  llvm::Error launch(const char *kernel, const QuantirLaunch &sizes,
                     void **arguments);

  QuantirDriver table;
  std::unique_ptr<sim::Device> device;
  std::string message;
};

} // namespace quantir

#endif // QUANTIR_LIB_EXECUTION_SIMULATEDDRIVER_H
