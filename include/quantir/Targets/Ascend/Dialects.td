//===- Dialects.td - The part of AscendNPU-IR that we emit ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TARGETS_ASCEND_DIALECTS_TD
#define QUANTIR_TARGETS_ASCEND_DIALECTS_TD

// Names, operands and attributes are those of the ascendnpu-ir 1.2.0 wheel. No
// op has a syntax of its own: the generic form is what its tools parse.

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class VendorDialect<string dialect> : Dialect {
  let name = dialect;
  let cppNamespace = "::quantir::" # dialect;
}

def HIVM_Dialect : VendorDialect<"hivm"> {
  let useDefaultAttributePrinterParser = 1;
}
def HACC_Dialect : VendorDialect<"hacc"> {
  let useDefaultAttributePrinterParser = 1;
  let hasOperationAttrVerify = 1;
}
def Annotation_Dialect : VendorDialect<"annotation">;

//===----------------------------------------------------------------------===//
// Attributes
//===----------------------------------------------------------------------===//

class VendorEnum<Dialect dialect, string name, list<EnumCase> cases>
    : I32Enum<name, name, cases> {
  let cppNamespace = dialect.cppNamespace;
}
class VendorAttr<Dialect dialect, EnumInfo info, string name>
    : EnumAttr<dialect, info, name> {
  let assemblyFormat = "`<` $value `>`";
}

def HIVM_RoundMode : VendorEnum<HIVM_Dialect, "RoundMode", [
  I32EnumCase<"Rint", 0, "rint">, I32EnumCase<"Round", 1, "round">,
  I32EnumCase<"Floor", 2, "floor">, I32EnumCase<"Ceil", 3, "ceil">,
  I32EnumCase<"Trunc", 4, "trunc">]>;
def HIVM_Sign : VendorEnum<HIVM_Dialect, "Sign", [
  I32EnumCase<"Signed", 0, "cast_signed">,
  I32EnumCase<"Unsigned", 1, "cast_unsigned">]>;
def HIVM_CompareMode : VendorEnum<HIVM_Dialect, "CompareMode", [
  I32EnumCase<"EQ", 0, "eq">, I32EnumCase<"NE", 1, "ne">,
  I32EnumCase<"LT", 2, "lt">, I32EnumCase<"GT", 3, "gt">,
  I32EnumCase<"GE", 4, "ge">, I32EnumCase<"LE", 5, "le">]>;
def HIVM_Reduction : VendorEnum<HIVM_Dialect, "Reduction", [
  I32EnumCase<"Sum", 0, "sum">, I32EnumCase<"Max", 1, "max">,
  I32EnumCase<"Min", 2, "min">]>;
def HIVM_Channel : VendorEnum<HIVM_Dialect, "Channel", [
  I32EnumCase<"Even", 0, "CHANNEL_0">, I32EnumCase<"Odd", 1, "CHANNEL_1">]>;
def HIVM_PadMode : VendorEnum<HIVM_Dialect, "PadMode", [
  I32EnumCase<"Value", 0, "PadValue">]>;
def HACC_FunctionKind : VendorEnum<HACC_Dialect, "FunctionKind", [
  I32EnumCase<"Device", 0, "DEVICE">]>;
def HACC_ArgType : VendorEnum<HACC_Dialect, "ArgType", [
  I32EnumCase<"SyncBase", 0, "ffts_base_address">,
  I32EnumCase<"Lock", 1, "sync_block_lock">,
  I32EnumCase<"Workspace", 2, "workspace">]>;

def HIVM_RoundModeAttr : VendorAttr<HIVM_Dialect, HIVM_RoundMode, "round_mode">;
def HIVM_SignAttr : VendorAttr<HIVM_Dialect, HIVM_Sign, "cast">;
def HIVM_CompareModeAttr
    : VendorAttr<HIVM_Dialect, HIVM_CompareMode, "compare_mode">;
def HIVM_ReductionAttr : VendorAttr<HIVM_Dialect, HIVM_Reduction, "reduce_op">;
def HIVM_ChannelAttr
    : VendorAttr<HIVM_Dialect, HIVM_Channel, "deinterleave_mode">;
def HIVM_PadModeAttr : VendorAttr<HIVM_Dialect, HIVM_PadMode, "padmode">;
def HACC_FunctionKindAttr
    : VendorAttr<HACC_Dialect, HACC_FunctionKind, "function_kind">;
def HACC_ArgTypeAttr : VendorAttr<HACC_Dialect, HACC_ArgType, "arg_type">;

//===----------------------------------------------------------------------===//
// Cores and global memory
//===----------------------------------------------------------------------===//

class HIVM_Op<string name, list<Trait> traits = []>
    : Op<HIVM_Dialect, "hir." # name, traits>;

def Annotation_MarkOp : Op<Annotation_Dialect, "mark"> {
  let arguments = (ins AnyType:$src);
}

def HIVM_GetBlockIdxOp : HIVM_Op<"get_block_idx", [Pure]> {
  let results = (outs I64:$result);
}

def HIVM_LoadOp : HIVM_Op<"load", [AttrSizedOperandSegments]> {
  let arguments = (ins
    AnyMemRef:$src, AnyMemRef:$dst, OptionalAttr<HIVM_PadModeAttr>:$pad_mode,
    Optional<AnyType>:$pad_value, Optional<Index>:$left_padding_num,
    Optional<Index>:$right_padding_num, OptionalAttr<BoolAttr>:$init_out_buffer,
    Optional<I1>:$init_condition);
}

def HIVM_StoreOp : HIVM_Op<"store"> {
  let arguments = (ins AnyRankedTensor:$src, AnyMemRef:$dst);
}

//===----------------------------------------------------------------------===//
// The cube unit
//===----------------------------------------------------------------------===//

class HIVM_TileOp<string name, list<Trait> traits = []>
    : HIVM_Op<name, !listconcat([Pure], traits)> {
  let results = (outs AnyStaticShapeTensor:$result);
}

def HIVM_MmadL1Op : HIVM_TileOp<"mmadL1", [AttrSizedOperandSegments]> {
  let arguments = (ins
    AnyStaticShapeTensor:$a, AnyStaticShapeTensor:$b, I1:$init_condition,
    Index:$real_m, Index:$real_k, Index:$real_n, AnyStaticShapeTensor:$c,
    Variadic<I64>:$sync_related_args, Variadic<I1>:$unit_flag_cond,
    Optional<AnyStaticShapeTensor>:$per_channel_bias, UnitAttr:$b_transpose);
}

def HIVM_MmadMxL1Op : HIVM_TileOp<"mmadmxL1"> {
  let arguments = (ins
    AnyStaticShapeTensor:$a, AnyStaticShapeTensor:$b,
    AnyStaticShapeTensor:$scaleA, AnyStaticShapeTensor:$scaleB,
    I1:$init_condition, Index:$real_m, Index:$real_k, Index:$real_n,
    AnyStaticShapeTensor:$c, OptionalAttr<I32Attr>:$lhsFormat,
    OptionalAttr<I32Attr>:$rhsFormat);
}

//===----------------------------------------------------------------------===//
// The vector unit
//===----------------------------------------------------------------------===//

// `dst` only gives the result's type, and the vendor's passes add `temp_buffer`.
class HIVM_ElementwiseOp<string name, dag attributes = (ins)>
    : HIVM_TileOp<name, [AttrSizedOperandSegments]> {
  let arguments = !con((ins Variadic<AnyType>:$src, AnyStaticShapeTensor:$dst,
                            Optional<AnyMemRef>:$temp_buffer), attributes);
}

def HIVM_VAbsOp : HIVM_ElementwiseOp<"vabs">;
def HIVM_VAddOp : HIVM_ElementwiseOp<"vadd">;
def HIVM_VAndOp : HIVM_ElementwiseOp<"vand">;
def HIVM_VCastOp : HIVM_ElementwiseOp<"vcast",
    (ins HIVM_RoundModeAttr:$round_mode, HIVM_SignAttr:$cast)>;
def HIVM_VDivOp
    : HIVM_ElementwiseOp<"vdiv", (ins OptionalAttr<BoolAttr>:$isHP)>;
def HIVM_VExpOp : HIVM_ElementwiseOp<"vexp">;
def HIVM_VLnOp : HIVM_ElementwiseOp<"vln">;
def HIVM_VMaxOp : HIVM_ElementwiseOp<"vmax">;
def HIVM_VMinOp : HIVM_ElementwiseOp<"vmin">;
def HIVM_VMulOp : HIVM_ElementwiseOp<"vmul">;
def HIVM_VNotOp : HIVM_ElementwiseOp<"vnot">;
def HIVM_VOrOp : HIVM_ElementwiseOp<"vor">;
def HIVM_VSelOp : HIVM_ElementwiseOp<"vsel">;
def HIVM_VShLOp : HIVM_ElementwiseOp<"vshl">;
def HIVM_VShROp
    : HIVM_ElementwiseOp<"vshr", (ins OptionalAttr<BoolAttr>:$round)>;
def HIVM_VSqrtOp : HIVM_ElementwiseOp<"vsqrt">;
def HIVM_VSubOp : HIVM_ElementwiseOp<"vsub">;

def HIVM_VCmpOp : HIVM_TileOp<"vcmp", [AttrSizedOperandSegments]> {
  let arguments = (ins Variadic<AnyType>:$src,
                       Variadic<AnyStaticShapeTensor>:$dst,
                       HIVM_CompareModeAttr:$compare_mode);
}

def HIVM_BitcastOp : HIVM_TileOp<"bitcast"> {
  let arguments = (ins AnyStaticShapeTensor:$src);
}

def HIVM_VBrcOp : HIVM_TileOp<"vbrc"> {
  let arguments = (ins AnyType:$src, AnyStaticShapeTensor:$dst,
                       DenseI64ArrayAttr:$broadcast_dims);
}

// The segments are [1, 1, 0, 0] for ascend910b, and [1, 1, 0] for ascend950,
// which also needs `unsigned_src`.
def HIVM_VReduceOp : HIVM_TileOp<"vreduce"> {
  let arguments = (ins
    AnyStaticShapeTensor:$src, AnyStaticShapeTensor:$dst,
    HIVM_ReductionAttr:$arith, DenseI64ArrayAttr:$reduce_dims,
    DenseI32ArrayAttr:$operandSegmentSizes,
    OptionalAttr<BoolAttr>:$unsigned_src);
}

def HIVM_VTransposeOp : HIVM_TileOp<"vtranspose"> {
  let arguments = (ins AnyStaticShapeTensor:$src, AnyStaticShapeTensor:$dst,
                       DenseI64ArrayAttr:$permutation);
}

def HIVM_VInterleaveOp : HIVM_ElementwiseOp<"vinterleave",
    (ins I64Attr:$interleave_channel_nums)>;

def HIVM_VDeinterleaveOp : HIVM_TileOp<"vdeinterleave"> {
  let arguments = (ins AnyStaticShapeTensor:$src, AnyStaticShapeTensor:$dst,
                       HIVM_ChannelAttr:$index_mode);
}

def HIVM_VArangeOp : HIVM_TileOp<"varange", [AttrSizedOperandSegments]> {
  let arguments = (ins AnyStaticShapeTensor:$dst, Optional<Index>:$offset,
                       Variadic<Index>:$strides);
}

#endif // QUANTIR_TARGETS_ASCEND_DIALECTS_TD
