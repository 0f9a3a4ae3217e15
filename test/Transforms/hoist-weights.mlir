// RUN: quant-opt %s --split-input-file --verify-diagnostics --quant-decompose --quant-hoist-weights -o %t.once
// RUN: FileCheck %s < %t.once
// RUN: quant-opt %s --split-input-file --verify-diagnostics --quant-decompose --quant-hoist-weights --quant-hoist-weights -o %t.twice
// RUN: diff %t.once %t.twice

quant.recipe @r = "w8a8_dynamic"

// CHECK-LABEL: func @layer(
// CHECK-SAME: %arg0: tensor<8x64xf32> {quantir.weight}, %arg1: tensor<?x64xf32> {my.input}, %arg2: tensor<8xf32> {quantir.weight})
// CHECK-SAME: attributes {my.attribute, quantir.prepare = @layer_prepare_weights, quantir.run = @layer_run}
// CHECK-NEXT: %[[P:.*]]:3 = call @layer_prepare_weights(%arg0, %arg2)
// CHECK-NEXT: %[[Y:.*]] = call @layer_run(%arg1, %[[P]]#0, %[[P]]#1, %[[P]]#2)
// CHECK-NEXT: return %[[Y]]
// CHECK-LABEL: func private @layer_prepare_weights
// CHECK-NEXT: %[[Q:.*]], %[[S:.*]] = quant.quantize %arg0
// CHECK-NEXT: return %[[Q]], %[[S]], %arg1 :
// CHECK-LABEL: func private @layer_run(%arg0: tensor<?x64xf32> {my.input},
// CHECK-NEXT: quant.quantize %arg0
// CHECK-NEXT: quant.scaled_mm {{.*}}, %arg1 as {{.*}} rhs_scale(%arg2 {{.*}} bias(%arg3
// CHECK-NEXT: return
func.func @layer(%w: tensor<8x64xf32> {quantir.weight}, %x: tensor<?x64xf32> {my.input},
                 %b: tensor<8xf32> {quantir.weight}) -> tensor<?x8xf32> attributes {my.attribute} {
  %y = quant.linear @r %x, %w bias(%b : tensor<8xf32>) : tensor<?x64xf32>, tensor<8x64xf32> -> tensor<?x8xf32>
  return %y : tensor<?x8xf32>
}

// -----

// CHECK-LABEL: func @f(
// CHECK-SAME: quantir.prepare = @f_prepare_weights, quantir.run = @f_run_0
// CHECK: func private @f_prepare_weights() {
// CHECK-NEXT: return
// CHECK: func private @f_run_0(%arg0: f32)
// CHECK: func private @f_run() {
// CHECK-NEXT: return
func.func @f(%x: f32) -> f32 {
  return %x : f32
}
func.func private @f_run() {
  return
}

// -----

// CHECK-LABEL: func private @constants_prepare_weights()
// CHECK-NEXT: %[[DENSE:.*]] = arith.constant dense<[1.0
// CHECK-NEXT: %[[BLOB:.*]] = arith.constant dense_resource
// CHECK-NEXT: %[[SPLAT:.*]] = arith.constant dense<3.0
// CHECK-NEXT: %[[SUM:.*]] = arith.addf %[[BLOB]], %[[SPLAT]]
// CHECK-NEXT: return %[[DENSE]], %[[SUM]] :
// CHECK-LABEL: func private @constants_run
// CHECK-NEXT: %[[SPLAT:.*]] = arith.constant dense<3.0
// CHECK-NEXT: arith.constant 0.0
// CHECK-NEXT: tensor.empty
// CHECK-NEXT: %[[ZEROS:.*]] = linalg.fill
// CHECK-NEXT: return %arg0, %arg1, %[[SPLAT]], %[[ZEROS]]
func.func @constants() -> (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) {
  %dense = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %blob = arith.constant dense_resource<blob> : tensor<2xf32>
  %splat = arith.constant dense<3.0> : tensor<2xf32>
  %sum = arith.addf %blob, %splat : tensor<2xf32>
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<2xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<2xf32>) -> tensor<2xf32>
  return %dense, %sum, %splat, %zeros : tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>
}

// -----

func.func private @pack(memref<?xf32>, memref<?xi8>)
func.func private @multiply(memref<?xf32>, memref<?xi8>, index, memref<?xf32>)

// Of the weight itself, the run half needs only its size.
// CHECK-LABEL: func private @kernels_prepare_weights
// CHECK: %[[N:.*]] = tensor.dim %arg0
// CHECK: cf.assert {{.*}} "of the weight"
// CHECK: %[[PACKED:.*]] = quantir.kernel @pack
// CHECK-NEXT: return %[[N]], %[[PACKED]] :
// CHECK-LABEL: func private @kernels_run(%arg0: tensor<?xf32>, %arg1: index, %arg2: tensor<?xi8>)
// CHECK-NOT: of the weight
// CHECK: cf.assert {{.*}} "of both"
// CHECK-NEXT: %[[OUT:.*]] = tensor.empty(%arg1) : tensor<?xf32>
// CHECK-NEXT: quantir.kernel @multiply ins(%arg0, %arg2, %arg1 : {{.*}} outs(%[[OUT]]
func.func @kernels(%x: tensor<?xf32>, %w: tensor<?xf32> {quantir.weight}) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %x, %c0 : tensor<?xf32>
  %n = tensor.dim %w, %c0 : tensor<?xf32>
  %some = arith.cmpi ne, %n, %c0 : index
  cf.assert %some, "of the weight"
  %same = arith.cmpi eq, %m, %n : index
  cf.assert %same, "of both"
  %bytes = tensor.empty(%n) : tensor<?xi8>
  %packed = quantir.kernel @pack ins(%w : tensor<?xf32>) outs(%bytes : tensor<?xi8>)
  %out = tensor.empty(%n) : tensor<?xf32>
  %y = quantir.kernel @multiply ins(%x, %packed, %n : tensor<?xf32>, tensor<?xi8>, index) outs(%out : tensor<?xf32>)
  return %y : tensor<?xf32>
}

// -----

// Neither an index nor a shape comes from a weight's contents.
// CHECK-LABEL: func private @contents_prepare_weights
// CHECK-NEXT: return %arg1, %arg0 :
// CHECK-LABEL: func private @contents_run
// CHECK-NEXT: tensor.extract %arg1
// CHECK-NEXT: tensor.extract_slice %arg0
// CHECK-NEXT: arith.negf
func.func @contents(%size: tensor<index> {quantir.weight}, %w: tensor<8xf32> {quantir.weight}) -> (index, tensor<?xf32>) {
  %n = tensor.extract %size[] : tensor<index>
  %part = tensor.extract_slice %w[0] [%n] [1] : tensor<8xf32> to tensor<?xf32>
  %negated = arith.negf %part : tensor<?xf32>
  return %n, %negated : index, tensor<?xf32>
}

// -----

// CHECK-LABEL: func private @shape_prepare_weights() {
// CHECK-LABEL: func private @shape_run
// CHECK-NEXT: arith.constant dense<[2, 3]>
func.func @shape(%x: tensor<?xf32>) -> tensor<?x?xf32> {
  %shape = arith.constant dense<[2, 3]> : tensor<2xi64>
  %y = tensor.reshape %x(%shape) : (tensor<?xf32>, tensor<2xi64>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----

// CHECK-LABEL: func private @captures_prepare_weights
// CHECK: linalg.map { arith.negf }
// CHECK-NOT: linalg.
// CHECK-LABEL: func private @captures_run
// CHECK: linalg.generic
// CHECK: linalg.index
func.func @captures(%x: tensor<4xf32>, %w: tensor<4xf32> {quantir.weight}) -> tensor<4xf32> {
  %empty = tensor.empty() : tensor<4xf32>
  %negated = linalg.map { arith.negf } ins(%w : tensor<4xf32>) outs(%empty : tensor<4xf32>)
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%negated : tensor<4xf32>) outs(%empty : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %i = linalg.index 0 : index
    %element = tensor.extract %x[%i] : tensor<4xf32>
    %sum = arith.addf %in, %element : f32
    linalg.yield %sum : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func private @effect(tensor<4xf32>) -> tensor<4xf32>

// CHECK-LABEL: func private @effects_prepare_weights
// CHECK-NEXT: return %arg0
// CHECK-LABEL: func private @effects_run
// CHECK-NEXT: call @effect
func.func @effects(%w: tensor<4xf32> {quantir.weight}) -> tensor<4xf32> {
  %y = call @effect(%w) : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

// A loop that may not run gives up only what can be speculated.
// CHECK-LABEL: func private @loop_prepare_weights
// CHECK-NEXT: arith.muli
// CHECK-NEXT: return
// CHECK-LABEL: func private @loop_run
// CHECK: scf.for
// CHECK-NEXT: arith.divui
// CHECK-NEXT: arith.addi
// CHECK-NEXT: scf.yield
func.func @loop(%x: tensor<?xi32>, %n: index, %w: tensor<?xi32> {quantir.weight}) -> tensor<?xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %y = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %x) -> tensor<?xi32> {
    %square = arith.muli %w, %w : tensor<?xi32>
    %quotient = arith.divui %square, %w : tensor<?xi32>
    %next = arith.addi %sum, %quotient : tensor<?xi32>
    scf.yield %next : tensor<?xi32>
  }
  return %y : tensor<?xi32>
}

// CHECK-LABEL: func private @certain_loop_prepare_weights
// CHECK: cf.assert
// CHECK-NEXT: arith.divui
// CHECK-LABEL: func private @certain_loop_run
// CHECK: scf.for
// CHECK-NEXT: arith.addi
func.func @certain_loop(%x: tensor<?xi32>, %w: tensor<?xi32> {quantir.weight}) -> tensor<?xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %y = scf.for %i = %c0 to %c4 step %c1 iter_args(%sum = %x) -> tensor<?xi32> {
    %size = tensor.dim %w, %c0 : tensor<?xi32>
    %fits = arith.cmpi eq, %size, %c4 : index
    cf.assert %fits, "size"
    %quotient = arith.divui %w, %w : tensor<?xi32>
    %next = arith.addi %sum, %quotient : tensor<?xi32>
    scf.yield %next : tensor<?xi32>
  }
  return %y : tensor<?xi32>
}

// -----

// The condition may be what keeps the slice in bounds.
// CHECK-LABEL: func private @branch_prepare_weights
// CHECK-NEXT: arith.negf
// CHECK-NEXT: return
// CHECK-LABEL: func private @branch_run
// CHECK-NEXT: scf.if
// CHECK-NEXT: tensor.extract_slice
// CHECK-NEXT: scf.yield
// CHECK-NEXT: else
// CHECK-NEXT: scf.yield
func.func @branch(%long: i1, %w: tensor<?xf32> {quantir.weight}, %v: tensor<4xf32> {quantir.weight}) -> tensor<4xf32> {
  %y = scf.if %long -> tensor<4xf32> {
    %part = tensor.extract_slice %w[100] [4] [1] : tensor<?xf32> to tensor<4xf32>
    scf.yield %part : tensor<4xf32>
  } else {
    %negated = arith.negf %v : tensor<4xf32>
    scf.yield %negated : tensor<4xf32>
  }
  return %y : tensor<4xf32>
}

// CHECK-LABEL: func private @blocks_prepare_weights
// CHECK-NEXT: arith.negf
// CHECK-NEXT: arith.mulf
// CHECK-LABEL: func private @blocks_run
// CHECK-NOT: arith.
// CHECK: return %arg1
func.func @blocks(%again: i1, %w: tensor<4xf32> {quantir.weight}) -> tensor<4xf32> {
  cf.br ^first
^last:
  %square = arith.mulf %negated, %negated : tensor<4xf32>
  return %square : tensor<4xf32>
^first:
  %negated = arith.negf %w : tensor<4xf32>
  cf.cond_br %again, ^first, ^last
}

// -----

// expected-error @below {{argument 0 is marked quantir.weight, so it must be a ranked tensor, but is 'memref<4xf32>'}}
func.func @buffer(%w: memref<4xf32> {quantir.weight}) {
  return
}
