//===- RowOps.td - Float arithmetic between products ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_DIALECT_ROWOPS_TD
#define QUANTIR_DIALECT_ROWOPS_TD

include "quantir/Dialect/Base.td"

def Quant_RmsNormOp : Quant_PureOp<"rms_norm", [
    Quant_OptionalOperands<"0, 1">]> {
  let summary = "Scales each row to a root mean square of one";
  let description = [{
    ```
    sum = input + residual
    result = sum / sqrt(mean(sum * sum) + epsilon) * weight + bias
    ```

    The sum is rounded to the input's type, and is the second result if there is
    a residual. The rest is computed in f32 and rounded once.

    - **N1.** `input` has rank 1 or more, and a static last size K of 1 to 65,536.
    - **N2.** `weight` and `bias` are `[K]`, and `residual` has the input's type.
    - **N3.** There is a second result exactly if there is a residual. Results
      have the input's type.
    - **N4.** `epsilon` is finite and not negative.

    ```mlir
    func.func @norm(%x: tensor<?x512xbf16>, %r: tensor<?x512xbf16>,
                    %w: tensor<512xbf16>) -> (tensor<?x512xbf16>, tensor<?x512xbf16>) {
      %y, %sum = quant.rms_norm %x, %w epsilon 1.0e-6
          residual(%r : tensor<?x512xbf16>)
          : tensor<?x512xbf16>, tensor<512xbf16>
          -> tensor<?x512xbf16>, tensor<?x512xbf16>
      return %y, %sum : tensor<?x512xbf16>, tensor<?x512xbf16>
    }
    ```
  }];
  let arguments = (ins
    Quant_FloatTensor:$input,
    Quant_FloatTensor:$weight,
    Optional<Quant_FloatTensor>:$bias,
    Optional<Quant_FloatTensor>:$residual,
    F32Attr:$epsilon);
  let results = (outs Quant_FloatTensor:$result,
                      Optional<Quant_FloatTensor>:$sum);
  let assemblyFormat = [{
    $input `,` $weight `epsilon` $epsilon
    oilist(
        `bias` `(` $bias `:` type($bias) `)`
      | `residual` `(` $residual `:` type($residual) `)`)
    attr-dict `:` type($input) `,` type($weight) `->` type($result)
    (`,` type($sum)^)?
  }];
}

def Quant_SwigluOp : Quant_PureOp<"swiglu"> {
  let summary = "The gated activation of a feed-forward block";
  let description = [{
    ```
    g = min(gate, limit)        u = clamp(up, -limit, limit)
    result = g * sigmoid(alpha * g) * (u + shift)
    ```

    It is computed in f32 and rounded once. By default there is no limit, `alpha`
    is 1 and `shift` is 0. gpt-oss has 7, 1.702 and 1. A NaN passes the limit.

    Without `up`, a row of `input` holds the gates and then the ups, or if
    `interleaved` a gate at each even index and its up after it.

    - **S1.** `input` has rank 1 or more, and a static last size of 1 to 131,072.
    - **S2.** `up` has the input's type, and does not go with `interleaved`.
      Without it the input's last size is even.
    - **S3.** The result has the input's type, with half its last size if there
      is no `up`.
    - **S4.** `limit` is positive, and it, `alpha` and `shift` are finite.

    ```mlir
    func.func @gpt_oss(%x: tensor<?x512xbf16>) -> tensor<?x256xbf16> {
      %y = quant.swiglu %x interleaved limit 7.0 alpha 1.702 shift 1.0
          : tensor<?x512xbf16> -> tensor<?x256xbf16>
      return %y : tensor<?x256xbf16>
    }
    ```
  }];
  let arguments = !con((ins Quant_FloatTensor:$input,
                            Optional<Quant_FloatTensor>:$up),
                       Quant_SwigluAttributes);
  let results = (outs Quant_FloatTensor:$result);
  let assemblyFormat = !strconcat("$input (`,` $up^)? oilist(",
                                  Quant_SwigluSyntax, [{)
    attr-dict `:` type($input) (`,` type($up)^)? `->` type($result)
  }]);
  let extraClassDeclaration = [{
    Swiglu getSettings();
  }];
}

#endif // QUANTIR_DIALECT_ROWOPS_TD
