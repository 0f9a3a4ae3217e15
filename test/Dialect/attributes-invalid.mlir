// RUN: quant-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{unknown element type 'e3m4'; expected one of e1m2, e2m1, e4m3,}}
#bad = #quantir.format<e3m4>

// -----

// expected-error @below {{unknown field 'scales'; expected one of scale, block, rule, limit, zero_point, outer, rounding}}
#bad = #quantir.format<int8, scales = f32>

// -----

// expected-error @below {{field 'scale' is given twice}}
#bad = #quantir.format<int8, scale = f32, scale = e8m0>

// -----

// expected-error @below {{unknown rule 'up'; expected one of floor, even, rceil, ceil}}
#bad = #quantir.format<e2m1, scale = e8m0, rule = up>

// -----

// expected-error @below {{block size is 0, but must be positive or 'all'}}
#bad = #quantir.format<int8, scale = f32, block = [0, 32]>

// -----

// expected-error @below {{expected ','}}
#bad = #quantir.format<int8, scale = f32, block = [32]>

// -----

// expected-error @below {{a block extent must be between 1 and}}
#bad = #quantir.format<int8, scale = f32, block = [1, 9223372036854775806]>

// -----

// expected-error @below {{integer value too large}}
#bad = #quantir.format<int8, scale = f32, block = [1, 99999999999999999999]>

// -----

// expected-error @below {{the limit for int8 must be between 1 and 127.5, but is inf}}
#bad = #quantir.format<int8, scale = f32, limit = 1.0e300>

// -----

// expected-error @below {{int8 elements need a scale}}
#bad = #quantir.format<int8>

// -----

// expected-error @below {{a zero point needs int8 or int4 elements}}
#bad = #quantir.format<e4m3, scale = f32, zero_point>

// -----

// expected-error @below {{unknown recipe 'mxfp5'; the nearest preset is 'mxfp}}
#bad = #quantir.recipe<"mxfp5">

// -----

// expected-error @below {{unknown recipe ''}}
#bad = #quantir.recipe<"">

// -----

// expected-error @below {{invalid recipe name 'dynamic_MX-1-1-16_E4M3_E4M3_E4M3'}}
quant.recipe @r = "dynamic_MX-1-1-16_E4M3_E4M3_E4M3"

// -----

// expected-error @below {{unknown strategy 'qat-w8a8'; expected one of dynamic, static, delayed, trainable, qat-w4a16}}
#bad = #quantir.recipe<qat-w8a8, weight = <bf16>>

// -----

// expected-error @below {{field 'weight' is missing, but a recipe needs it}}
#bad = #quantir.recipe<dynamic, inputs = <bf16>>

// -----

// expected-error @below {{in the gradient format: e5m2 elements need a scale}}
#bad = #quantir.recipe<dynamic, weight = <bf16>, grads = <e5m2>>

// -----

// expected-error @below {{the kronecker transform needs the inputs in MXFP4 or int4 per row}}
#bad = #quantir.recipe<dynamic, weight = <bf16>, transform = kronecker>
