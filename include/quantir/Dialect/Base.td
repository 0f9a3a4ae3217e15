//===- Base.td - The dialects and the base of public ops ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_DIALECT_BASE_TD
#define QUANTIR_DIALECT_BASE_TD

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// Upstream owns this dialect and we add ops to it, so no class is generated.
def Quant_Dialect : Dialect {
  let name = "quant";
  let cppNamespace = "::quantir";
}

def QuantIR_Dialect : Dialect {
  let name = "quantir";
  let summary = "The attributes of our `quant` ops, and internal ops";
  let cppNamespace = "::quantir";
  let useDefaultAttributePrinterParser = 1;
  let extraClassDeclaration = [{
    /// The recipe names that this context knows. Hosts add theirs.
    RecipeCatalog &getRecipes() { return recipes; }

  private:
    void registerAttributes();
    RecipeCatalog recipes;
  }];
}

// Upstream owns the dialect's bytecode version, so each op writes its own.
class Quant_Op<string mnemonic, list<Trait> traits = []>
    : Op<Quant_Dialect, mnemonic, traits> {
  let useCustomPropertiesEncoding = 1;
  let hasVerifier = 1;
}

class Quant_PureOp<string mnemonic, list<Trait> traits = []>
    : Quant_Op<mnemonic, traits # [Pure,
        DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                                  ["reifyResultShapes"]>]>;

def Quant_FloatTensor : RankedTensorOf<[F32, BF16, F16]>;

#endif // QUANTIR_DIALECT_BASE_TD
