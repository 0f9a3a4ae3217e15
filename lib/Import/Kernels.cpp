//===- Kernels.cpp - The kernels that a layer gets ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Report.h"

#include "mlir/IR/Verifier.h"
#include "quantir/Dialect/Ops.h"
#include "quantir/Import/Functions.h"
#include "quantir/Selection/Kernel.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::checkpoint;

llvm::Expected<Kernels> checkpoint::chooseKernels(const Form &form,
                                                  const ImportOptions &options,
                                                  MLIRContext *context) {
  Kernels kernels;
  if (form.function.empty())
    return kernels;
  OwningOpRef<ModuleOp> module = buildModule({&form}, context);

  std::string reason;
  ScopedDiagnosticHandler handler(context, [&](Diagnostic &diagnostic) {
    if (reason.empty())
      reason = diagnostic.str();
  });
  PassManager passes(context);
  buildSelectionPipeline(passes, options.lower);
  if (failed(verify(*module)) || failed(passes.run(*module)))
    return llvm::createStringError(reason);

  const Chip &chip = llvm::cantFail(lookupChip(options.lower.target));
  kernels.summary = chip.usesKernels() ? "linalg" : chip.name;
  module->walk([&](Operation *op) {
    auto name = op->getAttrOfType<StringAttr>(kKernelAttrName);
    if (!name)
      return;
    Fit fit = KernelRegistry::get(context).lookup(name)->fit(op, chip);
    Choice choice{op->getName().getStringRef().str(), name.str(),
                  fit.kind == Fit::Native ? "native" : "emulated", fit.detail};
    // A rotation is a product too, and the only kind with an alpha.
    if (auto product = dyn_cast<ProductOp>(op);
        product ? !product.getAlpha() : isa<RmsNormOp, AttentionOp>(op))
      kernels.summary = (choice.kernel + " (" + choice.fit + ")").str();
    if (!llvm::is_contained(kernels.choices, choice))
      kernels.choices.push_back(std::move(choice));
  });
  return kernels;
}
