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
  let description = [{
    These ops join upstream's `quant` dialect, beside `quant.qcast`. A *layer*
    (`linear`, `moe`, `fake_quant`, `route`, `repack`) only ever decomposes, into
    upstream ops and the other ops here. Those are the *primitives*, which
    targets implement. All are pure and reify their shapes. A *float* tensor
    below holds f32, bf16 or f16.

    ## Quantized tensors

    A quantized tensor is up to four builtin tensors and a
    [format](#formatattr). For the logical shape `[..., R, K]` and blocks of
    `r x k`:

    | Part | Shape | Element type |
    |---|---|---|
    | values | `[..., R, K]`, or `[..., R, ceil(K / 2)]` if 4-bit | bf16, f16, or else i8 |
    | scale | `[..., ceil(R / r), ceil(K / k)]`, or rank 0 per tensor | f32, or else i8 |
    | zero point | the scale's | i8 |
    | outer scale | `[..., R, 1]` per row, or rank 0 per tensor | f32 |

    An element stands for `(value - zero point) * scale * outer scale`. Of two
    4-bit values the even index is in the low bits, and an odd row ends in a
    zero. Edge blocks may be partial. Rank 1 is one row, and its parts lack the
    `R`.

    Any size may be zero or dynamic. What a dynamic size keeps the verifier from
    checking becomes a `cf.assert` when the op is lowered. Errors cite rules by
    number, and these hold for every op:

    - **T1.** No tensor has an encoding, or more than 2^56 elements.
    - **T2.** A quantized tensor has exactly the parts that its format has.
    - **T3.** Each part has the element type above. An operand may also hold the
      same bytes as ui8, or as MLIR's own 8-bit float type if there is one.
    - **T4.** Each part has the shape above. An operand of shape `[1]` or
      `[1, 1]` also serves for rank 0.

    An operand may also hold e2m1 values as a *typed view*: `[..., R, K]` of
    `f4E2M1FN`. It states K exactly, so ops take no `k` for it. Decomposition
    packs it.

    ## Canonicalization

    No pattern changes a number. They read through a `tensor.cast` that forgets
    static sizes, make results as static as operands allow, and drop an `alpha`
    or `clip_ratio` of 1, a primitive's or `fake_quant`'s zero point of zeros, a
    constant `k` that types can express, and a cast of bf16 or f16 to itself.
  }];
  let cppNamespace = "::quantir";
}

def QuantIR_Dialect : Dialect {
  let name = "quantir";
  let summary = "The attributes of our `quant` ops, and internal ops";
  let description = [{
    Upstream's `quant` cannot parse attributes, so ours live here, and ops print
    them without the `#quantir.format` or `#quantir.recipe` in front. Loading
    either dialect loads the other.

    Bytecode carries a version for each attribute and each `quant` op above, and
    a reader refuses a version newer than its own. `quantir` ops are internal
    and promise nothing.

    These attributes go on ops of any dialect. Another `quantir.*` name is an
    error.

    | Attribute | On | Value |
    |---|---|---|
    | `quantir.weight` | a function argument | None. The argument keeps its value between calls. |
    | `quantir.recipe` | a product | A recipe, a recipe's name, or the symbol of a `quant.recipe`. It overrides the recipe being applied. |
    | `quantir.kernel` | a primitive | The name of the kernel that runs it. |
    | `quantir.fused` | `quant.quantize`, `quant.scaled_mm` | None. Its kernel takes in the op before it, or the ops after it. `--quant-fuse` sets it. |
    | `quantir.split` | `quant.linear`, `quant.moe` | How `--quant-shard` splits it: `"column"`, `"row"`, `"expert"` or `"none"`. |
    | `quantir.slice` | an argument or result of a shard | Its part of the whole tensor: for each dimension that is cut, `{dim = 0, of = 512, ranges = array<i64: 0, 64>}`. The ranges are pairs of a start and an end, and are joined in order. |
    | `quantir.partial` | a result of a shard | None. It must be summed over all ranks. |
    | `quantir.name` | an argument or result of a [training function](../training.md) | A string. Equal names stand for one tensor. |
    | `quantir.target` | a generated function | The name of the chip that it was made for. Lowering it for another is an error. |
    | `quantir.prepare`, `quantir.run` | a function whose weights were hoisted | The symbols of its two halves. |
  }];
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
// lib/Dialect/Rules.h), from which the rest follows. Without properties it has
// nowhere to write a version; a file then simply has none of those it gains.
class Quant_PureOp<string mnemonic, list<Trait> traits = [],
                   bit hasProperties = 1>
    : Quant_Op<mnemonic, traits # [Pure,
        DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                                  ["reifyResultShapes"]>]> {
  let hasVerifier = 1;
  let hasCanonicalizer = 1;
  let useCustomPropertiesEncoding = hasProperties;
  let extraClassDefinition = !if(hasProperties, Quant_VersionedProperties,
                                 "") # [{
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
def Quant_IndexTensor : RankedTensorOf<[I32]>;

// The activation of `quant.swiglu` and `quant.moe`.
defvar Quant_SwigluAttributes = (ins
  UnitAttr:$interleaved,
  OptionalAttr<F32Attr>:$limit,
  OptionalAttr<F32Attr>:$alpha,
  OptionalAttr<F32Attr>:$shift);

defvar Quant_SwigluSyntax = [{
    `interleaved` $interleaved | `limit` $limit | `alpha` $alpha
  | `shift` $shift
}];

#endif // QUANTIR_DIALECT_BASE_TD
