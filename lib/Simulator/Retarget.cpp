//===- Retarget.cpp - From a GPU's LLVM IR to the host's ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Retarget.h"

#include "llvm/ADT/SCCIterator.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/CallGraph.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PassInstrumentation.h"
#include "llvm/Transforms/Scalar/ScalarizeMaskedMemIntrin.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/PromoteMemToReg.h"

using namespace llvm;
using namespace quantir::sim;

static bool isKernel(const Function &function) {
  return !function.isDeclaration() &&
         (function.getCallingConv() == CallingConv::PTX_Kernel ||
          function.getCallingConv() == CallingConv::AMDGPU_KERNEL);
}

static SmallVector<CallInst *> getCalls(Function &function) {
  SmallVector<CallInst *> calls;
  for (llvm::Instruction &instruction : instructions(function))
    if (auto *call = dyn_cast<CallInst>(&instruction))
      calls.push_back(call);
  return calls;
}

/// Leaves only kernels, so that each can lay out its own memory.
static Error inlineFunctions(Module &module) {
  SmallVector<Function *> calleesFirst;
  {
    CallGraph graph(module);
    for (auto scc = scc_begin(&graph); !scc.isAtEnd(); ++scc) {
      Function *function = scc->front()->getFunction();
      if (!function || function->isDeclaration())
        continue;
      if (scc.hasCycle())
        return createStringError("cannot simulate the recursive function '" +
                                 function->getName() + "'");
      calleesFirst.push_back(function);
    }
  }
  // A call that remains is reported as an instruction without a model.
  for (Function *function : calleesFirst)
    for (CallInst *call : getCalls(*function)) {
      InlineFunctionInfo info;
      (void)InlineFunction(*call, info);
    }
  for (Function &function : module)
    if (!function.isDeclaration() && !isKernel(function))
      function.deleteBody();
  return Error::success();
}

/// Turns masked accesses into branches around plain ones.
static void expandMaskedAccesses(Function &function) {
  FunctionAnalysisManager analyses;
  analyses.registerPass([] { return PassInstrumentationAnalysis(); });
  analyses.registerPass([] { return TargetIRAnalysis(); });
  analyses.registerPass([] { return DominatorTreeAnalysis(); });
  ScalarizeMaskedMemIntrinPass().run(function, analyses);
}

/// Reads an attribute such as "128,1,1". What it leaves out is 1.
static std::optional<Dim3> getDims(const Function &function, StringRef name) {
  if (!function.hasFnAttribute(name))
    return std::nullopt;
  Dim3 dims = {1, 1, 1};
  StringRef text = function.getFnAttribute(name).getValueAsString();
  for (uint32_t &dim : dims) {
    auto [first, rest] = text.split(',');
    to_integer(first.trim(), dim);
    text = rest;
  }
  return dims;
}

/// The optimizer has relied on these, so a launch must keep to them.
static void readLaunchBounds(const Function &function, Kernel &kernel) {
  kernel.requiredBlock = getDims(function, "nvvm.reqntid");
  if (auto dims = getDims(function, "nvvm.maxntid"))
    kernel.maxThreads = std::min(kernel.maxThreads, getVolume(*dims));
  if (auto count = getDims(function, "nvvm.maxnreg"))
    kernel.maxRegisters = (*count)[0];
  if (auto count = getDims(function, "nvvm.minctasm"))
    kernel.minBlocks = (*count)[0];
  if (auto range = getDims(function, "amdgpu-flat-work-group-size"))
    kernel.maxThreads = std::min<uint64_t>(kernel.maxThreads, (*range)[1]);
  if (MDNode *node = function.getMetadata("reqd_work_group_size"))
    for (auto [dim, operand] :
         zip(kernel.requiredBlock.emplace(), node->operands()))
      if (auto *size = mdconst::dyn_extract_or_null<ConstantInt>(operand))
        dim = size->getZExtValue();
}

/// The launch puts these in global memory. Each thread gets a private copy of
/// one that is not a grid constant, as from the back end.
static Error placeParameters(Function &function, Kernel &kernel) {
  IRBuilder<> builder(&function.getEntryBlock().front());
  for (Argument &parameter : function.args()) {
    if (!parameter.hasPointeeInMemoryValueAttr())
      continue;
    if (!parameter.hasByValAttr())
      return createStringError("cannot simulate parameter " +
                               Twine(parameter.getArgNo()) +
                               ", which is passed in memory");
    Type *type = parameter.getParamByValType();
    uint64_t size = function.getDataLayout().getTypeAllocSize(type);
    Align alignment = parameter.getParamAlign().valueOrOne();
    kernel.memoryParameters.push_back(
        {parameter.getArgNo(), size, alignment.value()});
    if (function.getAttributes().hasParamAttr(parameter.getArgNo(),
                                              "nvvm.grid_constant"))
      continue;
    AllocaInst *copy = builder.CreateAlloca(type);
    copy->setAlignment(std::max(alignment, copy->getAlign()));
    parameter.replaceAllUsesWith(
        builder.CreateAddrSpaceCast(copy, parameter.getType()));
    builder.CreateMemCpy(copy, alignment, &parameter, alignment, size);
  }
  return Error::success();
}

static Error expandAssembly(Function &function, const Vendor &vendor) {
  auto getVariables = [&] {
    SmallVector<AllocaInst *> variables;
    for (llvm::Instruction &instruction : function.getEntryBlock())
      if (auto *variable = dyn_cast<AllocaInst>(&instruction))
        variables.push_back(variable);
    return variables;
  };
  SmallPtrSet<AllocaInst *, 8> own(from_range, getVariables());
  for (CallInst *call : getCalls(function))
    if (call->isInlineAsm())
      if (Error error = vendor.expandAssembly(*call))
        return error;
  SmallVector<AllocaInst *> added = getVariables();
  erase_if(added, [&](AllocaInst *variable) { return own.contains(variable); });
  DominatorTree dominators(function);
  PromoteMemToReg(added, dominators);
  return Error::success();
}

/// Moves the body into a function that loads the parameters, which also sheds
/// the GPU's calling convention and attributes.
static void replaceByEntry(Function &function) {
  IRBuilder<> builder(function.getContext());
  Type *pointer = builder.getPtrTy();
  Function *entry =
      Function::Create(FunctionType::get(builder.getVoidTy(), pointer, false),
                       Function::ExternalLinkage, "", function.getParent());
  entry->addFnAttr(Attribute::NoUnwind);
  entry->takeName(&function);
  entry->splice(entry->end(), &function);
  builder.SetInsertPointPastAllocas(entry);
  for (Argument &parameter : function.args()) {
    Value *slot = builder.CreateConstGEP1_32(pointer, entry->getArg(0),
                                             parameter.getArgNo());
    parameter.replaceAllUsesWith(builder.CreateAlignedLoad(
        parameter.getType(), builder.CreateLoad(pointer, slot), Align(1)));
  }
  function.replaceAllUsesWith(PoisonValue::get(function.getType()));
  function.eraseFromParent();
}

static Error retargetKernel(Function &function, Target target,
                            std::deque<Site> &sites, Kernel &kernel) {
  kernel.name = function.getName();
  kernel.parameters = function.arg_size();
  readLaunchBounds(function, kernel);
  if (Error error = expandAssembly(function, target.vendor))
    return error;
  if (target.vendor.instrument)
    target.vendor.instrument(function);
  if (Error error = placeParameters(function, kernel))
    return error;
  expandMaskedAccesses(function);
  if (Error error = placeVariables(function, kernel))
    return error;
  if (Error error = lowerInstructions(function, target, sites))
    return error;
  replaceByEntry(function);
  return Error::success();
}

Expected<std::vector<Kernel>> quantir::sim::retarget(Module &module,
                                                     Target target,
                                                     std::deque<Site> &sites,
                                                     GlobalMemory &global) {
  if (module.getTargetTriple().empty())
    module.setTargetTriple(Triple(target.vendor.architecture));
  const Triple &triple = module.getTargetTriple();
  if (triple.getArchName() != target.vendor.architecture)
    return createStringError("the module's triple is '" + triple.str() +
                             "', but " + target.chip.name + " needs " +
                             target.vendor.architecture);
  if (!module.getModuleInlineAsm().empty())
    return createStringError("no model for the module's assembly '" +
                             module.getModuleInlineAsm() + "'");
  if (module.getDataLayout().isDefault())
    module.setDataLayout(triple.computeDataLayout());
  StripDebugInfo(module);
  if (Error error = inlineFunctions(module))
    return error;
  if (Error error = placeGlobals(module, global))
    return error;

  std::vector<Kernel> kernels;
  for (Function &function : make_early_inc_range(module)) {
    if (!isKernel(function))
      continue;
    Kernel &kernel = kernels.emplace_back();
    if (Error error = retargetKernel(function, target, sites, kernel))
      return createStringError("kernel '" + kernel.name +
                               "': " + llvm::toString(std::move(error)));
  }
  return kernels;
}
