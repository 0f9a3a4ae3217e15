//===- KernelOps.td - Internal ops ----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_DIALECT_KERNELOPS_TD
#define QUANTIR_DIALECT_KERNELOPS_TD

include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "quantir/Dialect/Base.td"

def QuantIR_KernelOp : Op<QuantIR_Dialect, "kernel", [Pure,
    AttrSizedOperandSegments, DestinationStyleOpInterface,
    RangedTypesMatchWith<"results have the outputs' types", "outputs",
                         "results", "$_self">,
    DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                              ["reifyResultShapes"]>,
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Runs a generated kernel";
  let description = [{
    `callee` takes a dense memref for each tensor of `inputs` and `outputs`, and
    indices as they are. It reads the inputs and overwrites the outputs, of
    which only the shapes matter. Unlike a call the op is pure, so a kernel
    that reads only weights can be hoisted. There is a result for each output.

    ```mlir
    func.func private @pack(memref<8x?xf32>, index, memref<?xi8>)

    func.func @prepare(%w: tensor<8x?xf32>, %n: index) -> tensor<?xi8> {
      %empty = tensor.empty(%n) : tensor<?xi8>
      %packed = quantir.kernel @pack ins(%w, %n : tensor<8x?xf32>, index)
                                     outs(%empty : tensor<?xi8>)
      return %packed : tensor<?xi8>
    }
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$callee,
                       Variadic<AnyTypeOf<[AnyRankedTensor, Index]>>:$inputs,
                       Variadic<AnyRankedTensor>:$outputs);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let assemblyFormat = [{
    $callee `ins` `(` $inputs `:` type($inputs) `)`
    `outs` `(` $outputs `:` type($outputs) `)` attr-dict
  }];
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() {
      return getOutputsMutable();
    }
  }];
}

#endif // QUANTIR_DIALECT_KERNELOPS_TD
