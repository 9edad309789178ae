// Operations that the graph has only as compositions, and the forms that constants take.
func.func @batch_norm() {
  %x = stablehlo.constant dense<[[1.0, 2.0], [3.0, 6.0]]> : tensor<2x2xf32>
  %scale = stablehlo.constant dense<[2.0, 3.0]> : tensor<2xf32>
  %offset = stablehlo.constant dense<1.0> : tensor<2xf32>
  %y, %mean, %variance = "stablehlo.batch_norm_training"(%x, %scale, %offset) {epsilon = 0.0 : f32, feature_index = 1 : i64}
      : (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>)
  check.expect_eq_const %y, dense<[[-1.0, -2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  check.expect_eq_const %variance, dense<[1.0, 4.0]> : tensor<2xf32>
  %g = stablehlo.constant dense<[[1.0, 0.0], [0.0, 2.0]]> : tensor<2x2xf32>
  %padded = stablehlo.constant dense<[1.0, 13.0]> : tensor<2xf32>
  %d:3 = "stablehlo.batch_norm_grad"(%x, %scale, %mean, %padded, %g) {epsilon = 3.0 : f32, feature_index = 1 : i64}
      : (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2x2xf32>)
      -> (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>)
  check.expect_almost_eq_const %d#0, dense<[[0.375, -0.5625], [-0.375, 0.5625]]> : tensor<2x2xf32>
  check.expect_almost_eq_const %d#1, dense<[-0.5, 1.0]> : tensor<2xf32>
  check.expect_almost_eq_const %d#2, dense<[1.0, 2.0]> : tensor<2xf32>
  func.return
}

// -----

func.func @widening_reducer() {
  %x = stablehlo.constant dense<"0x646464"> : tensor<3xi8>
  %zero = stablehlo.constant dense<0> : tensor<i8>
  %sum = stablehlo.reduce(%x init: %zero) across dimensions = [0] : (tensor<3xi8>, tensor<i8>) -> tensor<i32>
    reducer(%a: tensor<i32>, %b: tensor<i32>) {
      %c = stablehlo.add %a, %b : tensor<i32>
      stablehlo.return %c : tensor<i32>
    }
  check.expect_eq_const %sum, dense<300> : tensor<i32>
  %packed = stablehlo.constant dense<"0x0501"> : tensor<9xi1>
  check.expect_eq_const %packed, dense<[true, false, true, false, false, false, false, false, true]> : tensor<9xi1>
  func.return
}

// -----

func.func @composites_and_resources() {
  %x = stablehlo.constant dense_resource<weights> : tensor<3xf32>
  %top:2 = stablehlo.composite "chlo.top_k" %x {composite_attributes = {k = 2 : i64}, decomposition = @absent}
      : (tensor<3xf32>) -> (tensor<2xf32>, tensor<2xi32>)
  check.expect_eq_const %top#1, dense<[1, 2]> : tensor<2xi32>
  %older:2 = stablehlo.custom_call @mhlo.topk(%x) {mhlo.attributes = {k = 2 : i64}}
      : (tensor<3xf32>) -> (tensor<2xf32>, tensor<2xi32>)
  check.expect_eq_const %older#0, dense<[3.0, 2.0]> : tensor<2xf32>
  check.expect_eq_const %older#1, dense<[1, 2]> : tensor<2xi32>
  %rows = stablehlo.broadcast %x, sizes = [2] : (tensor<3xf32>) -> tensor<2x3xf32>
  %wide = stablehlo.convert %x : (tensor<3xf32>) -> tensor<3xbf16>
  %dot = stablehlo.dot %rows, %wide : (tensor<2x3xf32>, tensor<3xbf16>) -> tensor<2xf32>
  check.expect_eq_const %dot, dense<14.0> : tensor<2xf32>
  %square = chlo.square %x : tensor<3xf32> -> tensor<3xf32>
  %every_other = stablehlo.slice %square [0:3:2] : (tensor<3xf32>) -> tensor<2xf32>
  check.expect_eq_const %every_other, dense<[1.0, 0x40800000]> : tensor<2xf32>
  func.return
}
{-# dialect_resources: {builtin: {weights: "0x040000000000803F0000404000000040"}} #-}
