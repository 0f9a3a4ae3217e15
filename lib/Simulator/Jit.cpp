//===- Jit.cpp - Compiles retargeted kernels for the host -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Jit.h"

#include "Retarget.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/AsmParser/LLParser.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/Transforms/Utils/Cloning.h"

#include <cmath>

using namespace llvm;
using namespace quantir::sim;

/// Keeps a kernel from taking the place of a C library function.
constexpr StringLiteral kEntryPrefix = "kernel.";

static uint64_t convertFloat(const fltSemantics *from, const fltSemantics *to,
                             uint64_t bits) {
  // Most calls round a finite f32 to bf16, which is its upper half.
  if (from == &APFloat::IEEEsingle() && to == &APFloat::BFloat() &&
      std::isfinite(bit_cast<float>(uint32_t(bits))))
    return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
  APFloat value(*from, APInt(APFloat::getSizeInBits(*from), bits));
  bool losesInfo = false;
  value.convert(*to, APFloat::rmNearestTiesToEven, &losesInfo);
  return value.bitcastToAPInt().getZExtValue();
}

/// The back end calls these for 16-bit floats. The host's libraries may lack
/// them or pass their values differently, which functions in IR cannot.
static std::unique_ptr<Module> createConversions(LLVMContext &context) {
  auto module = std::make_unique<Module>("conversions", context);
  IRBuilder<> builder(context);
  Type *f16 = builder.getHalfTy(), *bf16 = builder.getBFloatTy();
  Type *f32 = builder.getFloatTy(), *f64 = builder.getDoubleTy();
  const std::tuple<StringRef, Type *, Type *> conversions[] = {
      {"__extendhfsf2", f16, f32}, {"__extendhfdf2", f16, f64},
      {"__truncsfhf2", f32, f16},  {"__truncdfhf2", f64, f16},
      {"__truncsfbf2", f32, bf16}, {"__truncdfbf2", f64, bf16}};
  auto getBitsType = [&](Type *type) {
    return builder.getIntNTy(type->getScalarSizeInBits());
  };
  auto getSemantics = [&](Type *type) {
    return builder.getInt64(
        reinterpret_cast<uint64_t>(&type->getFltSemantics()));
  };
  for (auto [name, from, to] : conversions) {
    Function *function =
        Function::Create(FunctionType::get(to, from, false),
                         Function::ExternalLinkage, name, *module);
    builder.SetInsertPoint(BasicBlock::Create(context, "", function));
    Value *bits = builder.CreateBitCast(function->getArg(0), getBitsType(from));
    bits = callHost(builder, convertFloat,
                    {getSemantics(from), getSemantics(to),
                     builder.CreateZExt(bits, builder.getInt64Ty())});
    builder.CreateRet(
        builder.CreateBitCast(builder.CreateTrunc(bits, getBitsType(to)), to));
  }
  return module;
}

Jit::Jit(std::unique_ptr<orc::LLJIT> engine) : engine(std::move(engine)) {
  auto owned = std::make_unique<LLVMContext>();
  context = owned.get();
  contextOwner = std::make_unique<orc::ThreadSafeContext>(std::move(owned));
  this->engine->getExecutionSession().setErrorReporter([this](Error error) {
    diagnostics += llvm::toString(std::move(error)) + "; ";
  });
}

Jit::~Jit() { engine.reset(); }

Expected<std::unique_ptr<Jit>> Jit::create() {
  InitializeNativeTarget();
  InitializeNativeTargetAsmPrinter();
  // The baseline processor gives every host the same results: AVX512-BF16, for
  // one, flushes subnormals.
  orc::JITTargetMachineBuilder machine((Triple(sys::getProcessTriple())));
  machine.setCodeGenOptLevel(CodeGenOptLevel::None);
  machine.getOptions().AllowFPOpFusion = FPOpFusion::Strict;
  auto engine =
      orc::LLJITBuilder().setJITTargetMachineBuilder(machine).create();
  if (!engine)
    return engine.takeError();
  std::unique_ptr<Jit> jit(new Jit(std::move(*engine)));
  if (Error error = jit->addModule(createConversions(*jit->context)))
    return error;
  return jit;
}

static Expected<std::unique_ptr<Module>> parseText(StringRef text,
                                                   LLVMContext &context) {
  SourceMgr sources;
  unsigned id = sources.AddNewSourceBuffer(
      MemoryBuffer::getMemBufferCopy(text, "device"), SMLoc());
  auto module = std::make_unique<Module>("device", context);
  SMDiagnostic diagnostic;
  // Upgrading debug information would abort on an invalid module.
  if (LLParser(sources.getMemoryBuffer(id)->getBuffer(), sources, diagnostic,
               module.get(), nullptr, context)
          .Run(/*UpgradeDebugInfo=*/false))
    return createStringError("line " + Twine(diagnostic.getLineNo()) + ": " +
                             diagnostic.getMessage() + " in '" +
                             diagnostic.getLineContents().trim() + "'");
  return module;
}

Expected<std::unique_ptr<Module>> Jit::parse(StringRef ir) {
  auto module = ir.size() >= 4 && isBitcode(ir.bytes_begin(), ir.bytes_end())
                    ? parseBitcodeFile({ir, "device"}, *context)
                    : parseText(ir, *context);
  std::string problem;
  raw_string_ostream stream(problem);
  bool hasBrokenDebugInfo = false;
  if (!module)
    problem = llvm::toString(module.takeError());
  else if (!verifyModule(**module, &stream, &hasBrokenDebugInfo))
    return module;
  return createStringError("invalid device IR: " + StringRef(problem).trim());
}

Error Jit::addModule(std::unique_ptr<Module> module) {
  module->setTargetTriple(engine->getTargetTriple());
  module->setDataLayout(engine->getDataLayout());
  std::string problem;
  raw_string_ostream stream(problem);
  if (verifyModule(*module, &stream))
    return createStringError("cannot retarget the IR to the host: " + problem);
  return engine->addIRModule({std::move(module), *contextOwner});
}

Error Jit::add(const Module &module) {
  // One module each, so that a kernel that never runs is never compiled.
  for (const Function &kernel : module) {
    if (kernel.isDeclaration())
      continue;
    ValueToValueMapTy map;
    std::unique_ptr<Module> part =
        CloneModule(module, map,
                    [&](const GlobalValue *value) { return value == &kernel; });
    map[&kernel]->setName(kEntryPrefix + kernel.getName());
    for (GlobalVariable &variable : make_early_inc_range(part->globals()))
      if (variable.use_empty())
        variable.eraseFromParent();
    if (Error error = addModule(std::move(part)))
      return error;
  }
  return Error::success();
}

Expected<Jit::Entry> Jit::getEntry(StringRef kernel) {
  diagnostics.clear();
  auto address = engine->lookup((kEntryPrefix + kernel).str());
  if (!address)
    return createStringError("cannot compile kernel '" + kernel +
                             "' for the host: " + diagnostics +
                             llvm::toString(address.takeError()));
  return address->toPtr<Entry>();
}
