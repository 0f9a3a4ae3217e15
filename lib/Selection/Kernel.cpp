//===- Kernel.cpp - The kernel registry -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Selection/Kernel.h"
#include "mlir/IR/DialectRegistry.h"
#include "quantir/Dialect/Dialect.h"

using namespace mlir;
using namespace quantir;

KernelRegistry &KernelRegistry::get(MLIRContext *context) {
  auto *dialect = context->getOrLoadDialect<QuantIRDialect>();
  if (auto *registry = dialect->getRegisteredInterface<KernelRegistry>())
    return *registry;
  return dialect->addInterface<KernelRegistry>();
}

void KernelRegistry::add(Kernel kernel) {
  auto same = llvm::find_if(
      kernels, [&](const Kernel &known) { return known.name == kernel.name; });
  if (same == kernels.end())
    kernels.push_back(std::move(kernel));
  else
    *same = std::move(kernel);
}

const Kernel *KernelRegistry::lookup(StringRef name) const {
  auto found = llvm::find_if(
      kernels, [&](const Kernel &kernel) { return kernel.name == name; });
  return found == kernels.end() ? nullptr : &*found;
}

namespace {
class AddKernels : public DialectExtension<AddKernels, QuantIRDialect> {
public:
  explicit AddKernels(void (*populate)(KernelRegistry &))
      : populate(populate) {}

  void apply(MLIRContext *context, QuantIRDialect *) const override {
    populate(KernelRegistry::get(context));
  }

private:
  void (*populate)(KernelRegistry &);
};
} // namespace

void quantir::addKernels(DialectRegistry &registry,
                         void (*populate)(KernelRegistry &)) {
  // The function's address tells one family's extension from another's.
  registry.addExtension(
      TypeID::getFromOpaquePointer(reinterpret_cast<const void *>(populate)),
      std::make_unique<AddKernels>(populate));
}
