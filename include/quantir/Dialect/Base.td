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
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::cf::ControlFlowDialect",
                           "::mlir::quant::QuantDialect",
                           "::mlir::tensor::TensorDialect"];
  let useDefaultAttributePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let extraClassDeclaration = [{
    /// The recipe names that this context knows. Hosts add theirs.
    RecipeCatalog &getRecipes() { return recipes; }

  private:
    void registerAttributes();
    RecipeCatalog recipes;
  }];
}

// Upstream owns the dialect's bytecode version, so each op writes its own.
defvar Quant_VersionedProperties = [{
  ::llvm::LogicalResult $cppClass::readProperties(
      ::mlir::DialectBytecodeReader &reader, ::mlir::OperationState &state) {
    return readVersionedProperties<$cppClass>(reader, state);
  }
  void $cppClass::writeProperties(::mlir::DialectBytecodeWriter &writer) {
    writeVersionedProperties(writer, *this);
  }
}];

class Quant_Op<string mnemonic, list<Trait> traits = []>
    : Op<Quant_Dialect, mnemonic, traits> {
  let useCustomPropertiesEncoding = 1;
  let extraClassDefinition = Quant_VersionedProperties;
}

// An op over tensors. It supplies `checkRules` and `getResultShapes` (see
// lib/Dialect/Rules.h), from which the rest follows.
class Quant_PureOp<string mnemonic, list<Trait> traits = []>
    : Quant_Op<mnemonic, traits # [Pure,
        DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                                  ["reifyResultShapes"]>]> {
  let hasVerifier = 1;
  let hasCanonicalizer = 1;
  let extraClassDefinition = Quant_VersionedProperties # [{
    ::llvm::LogicalResult $cppClass::verify() { return verifyRules(*this); }
    ::llvm::LogicalResult $cppClass::reifyResultShapes(
        ::mlir::OpBuilder &builder, ::mlir::ReifiedRankedShapedTypeDims &dims) {
      dims = reifyShapes(builder, *this, getResultShapes(*this));
      return ::mlir::success();
    }
  }];
}

class Quant_RequiredOperands<string positions>
    : ParamNativeOpTrait<"RequiredOperands", positions>, StructuralOpTrait {
  let cppNamespace = "::quantir";
}

// Operands that are all optional but for those at the `required` positions.
// AttrSizedOperandSegments alone lets a required operand be absent.
class Quant_OptionalOperands<string required> : TraitList<[
    Quant_RequiredOperands<required>, AttrSizedOperandSegments]>;

def Quant_FloatTensor : RankedTensorOf<[F32, BF16, F16]>;

#endif // QUANTIR_DIALECT_BASE_TD
