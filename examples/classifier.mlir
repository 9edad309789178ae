// Written by train_classifier.py. For four points in the plane, it gives the arm of a spiral
// that each is on, and the probabilities of the three arms.
module @jit_classify attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<4x2xf32>) -> (tensor<4xi32> {jax.result_info = "result[0]"}, tensor<4x3xf32> {jax.result_info = "result[1]"}) {
    %cst = stablehlo.constant dense<[[-2.640000e+00, -2.520000e+00, 1.290000e+00, -2.100000e+00, -8.000000e-02, -3.400000e-01, -1.070000e+00, -2.370000e+00], [0.689999997, 5.140000e+00, -4.300000e-01, -2.070000e+00, -1.790000e+00, -3.300000e+00, -2.560000e+00, -1.610000e+00]]> : tensor<2x8xf32>
    %cst_0 = stablehlo.constant dense<[1.270000e+00, -1.400000e-01, -3.000000e-01, -1.620000e+00, -5.000000e-02, 1.560000e+00, 8.000000e-02, -1.600000e-01]> : tensor<8xf32>
    %cst_1 = stablehlo.constant dense<[[-1.490000e+00, -2.470000e+00, 1.200000e+00, 1.140000e+00, 4.400000e-01, 1.020000e+00, 4.000000e-02, 3.000000e-02], [2.020000e+00, -6.600000e-01, 7.800000e-01, 1.660000e+00, 1.900000e+00, 0.709999978, -1.010000e+00, -3.010000e+00], [1.020000e+00, 0.709999978, -1.140000e+00, 2.000000e-02, 4.500000e-01, -1.160000e+00, 0.000000e+00, 3.600000e-01], [1.090000e+00, 1.800000e-01, 4.800000e-01, 1.230000e+00, -6.000000e-01, 2.490000e+00, -2.000000e+00, -1.450000e+00], [1.220000e+00, 7.300000e-01, 2.700000e-01, 0.699999988, -1.170000e+00, -9.300000e-01, -1.900000e-01, -0.829999983], [1.620000e+00, -0.709999978, 1.780000e+00, 2.100000e+00, -3.900000e-01, -1.750000e+00, -5.700000e-01, -1.600000e+00], [4.900000e-01, 0.00999999977, 0.899999976, 9.000000e-02, -2.200000e+00, -8.700000e-01, 0.689999997, -1.730000e+00], [0.889999985, 1.900000e-01, 3.500000e-01, -6.800000e-01, -2.370000e+00, 8.000000e-01, -6.700000e-01, -1.930000e+00]]> : tensor<8x8xf32>
    %cst_2 = stablehlo.constant dense<[8.500000e-01, -7.900000e-01, -6.000000e-02, -5.400000e-01, -0.00999999977, 3.500000e-01, 3.700000e-01, -3.000000e-01]> : tensor<8xf32>
    %cst_3 = stablehlo.constant dense<[[3.400000e-01, 2.870000e+00, -3.190000e+00], [-1.250000e+00, 2.960000e+00, -2.160000e+00], [2.180000e+00, -8.100000e-01, -1.430000e+00], [2.610000e+00, 2.000000e-01, -2.510000e+00], [1.760000e+00, 0.839999973, -3.070000e+00], [2.550000e+00, -3.650000e+00, 1.460000e+00], [-2.770000e+00, 1.080000e+00, 5.700000e-01], [2.770000e+00, -3.700000e+00, 5.400000e-01]]> : tensor<8x3xf32>
    %cst_4 = stablehlo.constant dense<[-1.900000e-01, 3.700000e-01, -1.800000e-01]> : tensor<3xf32>
    %0 = stablehlo.dot_general %arg0, %cst, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : (tensor<4x2xf32>, tensor<2x8xf32>) -> tensor<4x8xf32>
    %1 = stablehlo.broadcast_in_dim %cst_0, dims = [1] : (tensor<8xf32>) -> tensor<1x8xf32>
    %2 = stablehlo.broadcast_in_dim %1, dims = [0, 1] : (tensor<1x8xf32>) -> tensor<4x8xf32>
    %3 = stablehlo.add %0, %2 : tensor<4x8xf32>
    %4 = stablehlo.tanh %3 : tensor<4x8xf32>
    %5 = stablehlo.dot_general %4, %cst_1, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : (tensor<4x8xf32>, tensor<8x8xf32>) -> tensor<4x8xf32>
    %6 = stablehlo.broadcast_in_dim %cst_2, dims = [1] : (tensor<8xf32>) -> tensor<1x8xf32>
    %7 = stablehlo.broadcast_in_dim %6, dims = [0, 1] : (tensor<1x8xf32>) -> tensor<4x8xf32>
    %8 = stablehlo.add %5, %7 : tensor<4x8xf32>
    %9 = stablehlo.tanh %8 : tensor<4x8xf32>
    %10 = stablehlo.dot_general %9, %cst_3, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : (tensor<4x8xf32>, tensor<8x3xf32>) -> tensor<4x3xf32>
    %11 = stablehlo.broadcast_in_dim %cst_4, dims = [1] : (tensor<3xf32>) -> tensor<1x3xf32>
    %12 = stablehlo.broadcast_in_dim %11, dims = [0, 1] : (tensor<1x3xf32>) -> tensor<4x3xf32>
    %13 = stablehlo.add %10, %12 : tensor<4x3xf32>
    %cst_5 = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %14 = stablehlo.reduce(%13 init: %cst_5) applies stablehlo.maximum across dimensions = [1] : (tensor<4x3xf32>, tensor<f32>) -> tensor<4xf32>
    %cst_6 = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %15 = stablehlo.broadcast_in_dim %cst_6, dims = [] : (tensor<f32>) -> tensor<4xf32>
    %16 = stablehlo.maximum %15, %14 : tensor<4xf32>
    %17 = stablehlo.broadcast_in_dim %16, dims = [0] : (tensor<4xf32>) -> tensor<4x1xf32>
    %18 = stablehlo.broadcast_in_dim %17, dims = [0, 1] : (tensor<4x1xf32>) -> tensor<4x3xf32>
    %19 = stablehlo.subtract %13, %18 : tensor<4x3xf32>
    %20 = stablehlo.exponential %19 : tensor<4x3xf32>
    %cst_7 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %21 = stablehlo.reduce(%20 init: %cst_7) applies stablehlo.add across dimensions = [1] : (tensor<4x3xf32>, tensor<f32>) -> tensor<4xf32>
    %22 = stablehlo.broadcast_in_dim %21, dims = [0] : (tensor<4xf32>) -> tensor<4x1xf32>
    %23 = stablehlo.broadcast_in_dim %22, dims = [0, 1] : (tensor<4x1xf32>) -> tensor<4x3xf32>
    %24 = stablehlo.divide %20, %23 : tensor<4x3xf32>
    %25 = call @argmax(%24) : (tensor<4x3xf32>) -> tensor<4xi32>
    return %25, %24 : tensor<4xi32>, tensor<4x3xf32>
  }
  func.func private @argmax(%arg0: tensor<4x3xf32>) -> tensor<4xi32> {
    %0 = stablehlo.iota dim = 1 : tensor<4x3xi32>
    %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %c = stablehlo.constant dense<0> : tensor<i32>
    %1:2 = stablehlo.reduce(%arg0 init: %cst), (%0 init: %c) across dimensions = [1] : (tensor<4x3xf32>, tensor<4x3xi32>, tensor<f32>, tensor<i32>) -> (tensor<4xf32>, tensor<4xi32>)
     reducer(%arg1: tensor<f32>, %arg3: tensor<f32>) (%arg2: tensor<i32>, %arg4: tensor<i32>)  {
      %2 = stablehlo.compare GT, %arg1, %arg3, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %3 = stablehlo.compare NE, %arg1, %arg1, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %4 = stablehlo.or %2, %3 : tensor<i1>
      %5 = stablehlo.compare EQ, %arg1, %arg3, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %6 = stablehlo.compare LT, %arg2, %arg4, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      %7 = stablehlo.and %5, %6 : tensor<i1>
      %8 = stablehlo.or %4, %7 : tensor<i1>
      %9 = stablehlo.select %4, %arg1, %arg3 : tensor<i1>, tensor<f32>
      %10 = stablehlo.select %8, %arg2, %arg4 : tensor<i1>, tensor<i32>
      stablehlo.return %9, %10 : tensor<f32>, tensor<i32>
    }
    return %1#1 : tensor<4xi32>
  }
}
