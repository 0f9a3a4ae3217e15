//===- TidyScope.cpp - Keeps clang-tidy out of upstream's headers ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// clang-tidy reports nothing in system headers, but still loads and walks all
// of MLIR's, which is most of its time. This plugin limits the walk, as clangd
// does.

#include "clang/AST/ASTConsumer.h"
#include "clang/AST/ASTContext.h"
#include "clang/Frontend/FrontendPluginRegistry.h"

using namespace clang;

namespace {
class Scope : public ASTConsumer {
  bool HandleTopLevelDecl(DeclGroupRef group) override {
    for (Decl *decl : group) {
      // The walk reaches these through their templates.
      if (auto *function = dyn_cast<FunctionDecl>(decl);
          function && function->isTemplateInstantiation())
        continue;
      if (!decl->getASTContext().getSourceManager().isInSystemHeader(
              decl->getLocation()))
        ours.push_back(decl);
    }
    return true;
  }
  void HandleTranslationUnit(ASTContext &context) override {
    context.setTraversalScope(ours);
  }

  std::vector<Decl *> ours;
};

class ScopeAction : public PluginASTAction {
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &,
                                                 StringRef) override {
    return std::make_unique<Scope>();
  }
  bool ParseArgs(const CompilerInstance &,
                 const std::vector<std::string> &) override {
    return true;
  }
  ActionType getActionType() override { return AddBeforeMainAction; }
};
} // namespace

static FrontendPluginRegistry::Add<ScopeAction> registration("scope", "");
