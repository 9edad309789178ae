#include "tensor/matchers.h"

namespace ingot {
namespace {

Tensor Counting(ArraySlice<int64> dimensions) {
  int64 size = 1;
  for (const int64 each : dimensions) size *= each;
  return Reshape(Arange(size, S32), dimensions);
}

TEST(TensorOperations, PlainNumbersTakeTheArraysType) {
  const Tensor singles = Ones({2}, F32);
  EXPECT_TENSOR(0.5 * singles + 1, "f32[2] {1.5, 1.5}");
  EXPECT_TENSOR(Eye(2) * Sqrt(Tensor(4)) * singles, "f32[2,2] {{2, 0}, {0, 2}}");
  EXPECT_TENSOR(Ones({2}, U8) + 254, "u8[2] {255, 255}");
  EXPECT_TENSOR(Arange(2, S32) * 0.5 + singles, "f32[2] {1, 1.5}");
  EXPECT_TENSOR(singles * std::complex<double>(0, 1), "c64[2] {(0, 1), (0, 1)}");
  EXPECT_FAILED((Ones({2}, U8) < 300).status(), "300 is out of the range of u8");
}

TEST(TensorOperations, ArraysArePromotedAsInJax) {
  const auto type = [](PrimitiveType a, PrimitiveType b) { return (Ones({}, a) + Ones({}, b)).type(); };
  EXPECT_EQ(type(F32, F64), F64);
  EXPECT_EQ(type(S64, F16), F16);
  EXPECT_EQ(type(F16, BF16), F32);
  EXPECT_EQ(type(U8, S8), S16);
  EXPECT_EQ(type(U64, S8), F64);
  EXPECT_EQ(type(F64, C64), C128);
  EXPECT_EQ(type(PRED, PRED), S32);
}

TEST(TensorOperations, OperatorsFollowNumPy) {
  const Tensor x = {-7, 7};
  EXPECT_TENSOR(x / 2, "f64[2] {-3.5, 3.5}");
  EXPECT_TENSOR(FloorDivide(x, 2), "s32[2] {-4, 3}");
  EXPECT_TENSOR(FloorDivide(x, -2.0), "f64[2] {3, -4}");
  EXPECT_TENSOR(x % 3, "s32[2] {2, 1}");
  EXPECT_TENSOR(x >> 1, "s32[2] {-4, 3}");
  EXPECT_TENSOR((x < 0 && x != -7) || !(x < 7), "pred[2] {false, true}");
  EXPECT_TENSOR(ExpandDims(x, 1) - x, "s32[2,2] {{0, -14}, {14, 0}}");
  EXPECT_TENSOR(Where(x > 0, 0.5, Clip(x, -1, 1)), "f64[2] {-1, 0.5}");
}

TEST(TensorOperations, AnErrorNamesTheLineTheOperationAndTheShapes) {
  const Tensor a = Zeros({2, 3});
  const std::string place = __FILE__ ":" + std::to_string(__LINE__ + 1);
  const Tensor results[] = {Exp(a + a.T()) * 2, MatMul(a, a), a(0, 3), Sum(a, 2), Tensor() + 1};
  EXPECT_EQ(results[0].status().message(),
            place + ": operator+(f64[2,3], f64[3,2]): the shapes [2,3] and [3,2] do not broadcast");
  EXPECT_FAILED(results[1].status(), place + ": MatMul(f64[2,3], f64[2,3]): the contracting dimensions");
  EXPECT_FAILED(results[2].status(), place + ": Subscript(f64[2,3]): there is no position 3 along axis 1");
  EXPECT_FAILED(results[3].status(), "no axis 2");
  EXPECT_FAILED(results[4].status(), "before it is given a value");
  EXPECT_FAILED(Tensor({{1, 2}, {3}}).status(), "same dimensions");
  EXPECT_FAILED(Zeros({-1}).status(), "Zeros");
  EXPECT_FAILED(Split(a, 2, 1)[1].status(), "does not split");
}

TEST(TensorOperations, SubscriptsRead) {
  const Tensor x = Counting({3, 4});
  EXPECT_TENSOR(x[-1], "s32[4] {8, 9, 10, 11}");
  EXPECT_TENSOR(x(Range(), 1), "s32[3] {1, 5, 9}");
  EXPECT_TENSOR(x(Range(1, {}), Range({}, {}, -2)), "s32[2,2] {{7, 5}, {11, 9}}");
  EXPECT_TENSOR(x(0, Range(2, -9, -1)), "s32[3] {2, 1, 0}");
  EXPECT_EQ(x(Range(2, 1), Range(9, {}, 2)).dimensions(), (std::vector<int64>{0, 0}));
  EXPECT_TENSOR(x(Tensor{2, -3, 9}, Tensor{1, 0, 3}), "s32[3] {9, 0, 11}");
  EXPECT_TENSOR(x(Range(0, 2), Tensor{3, 0}), "s32[2,2] {{3, 0}, {7, 4}}");
  EXPECT_TENSOR(x(Tensor(1), Window{Tensor(1), 2}), "s32[2] {5, 6}");
  // Positions that are apart put their dimensions first.
  EXPECT_TENSOR(Counting({2, 2, 2})(1, Range(), Tensor{0, 1, 1}), "s32[3,2] {{4, 6}, {5, 7}, {5, 7}}");
  EXPECT_FAILED(x[x > 0].status(), "Where chooses by a mask");
}

TEST(TensorOperations, SubscriptsWrite) {
  const Tensor x = Counting({2, 3});
  EXPECT_TENSOR(x.At(0).Set(9), "s32[2,3] {{9, 9, 9}, {3, 4, 5}}");
  EXPECT_TENSOR(x.At(Range(), Range({}, {}, -2)).Multiply(Tensor{10, 100}), "s32[2,3] {{0, 1, 20}, {300, 4, 50}}");
  EXPECT_TENSOR(x.At(1, Tensor{0, 0, 7, -1}).Add(10), "s32[2,3] {{0, 1, 2}, {23, 4, 15}}");
  EXPECT_TENSOR(x.At(Tensor(1), Range(1, 3)).Min(Tensor{9, 0}), "s32[2,3] {{0, 1, 2}, {3, 4, 0}}");
  EXPECT_TENSOR(x.At(Tensor(2)).Set(9), "s32[2,3] {{0, 1, 2}, {3, 4, 5}}");
  EXPECT_TENSOR(x.At(0, Window{Tensor(1), 2}).Max(1.5), "f64[2,3] {{0, 1.5, 2}, {3, 4, 5}}");
}

TEST(TensorOperations, Shapes) {
  const Tensor x = Counting({2, 3});
  EXPECT_TENSOR(Reshape(Transpose(x, {-1, 0}), {-1}), "s32[6] {0, 3, 1, 4, 2, 5}");
  EXPECT_TENSOR(Concatenate({Roll(x, 1), Flip(x, 0)}, 1), "s32[2,6] {{2, 0, 1, 3, 4, 5}, {5, 3, 4, 0, 1, 2}}");
  EXPECT_TENSOR(Stack(Split(Tile(x[0], 2), 3), -1), "s32[2,3] {{0, 2, 1}, {1, 0, 2}}");
  EXPECT_TENSOR(Pad(Squeeze(x[Range(1, 2)], 0), {1}, {-1}, 7), "s32[3] {7, 3, 4}");
  EXPECT_TENSOR(Take(x, Tensor{-1, 0}, 1), "s32[2,2] {{2, 0}, {5, 3}}");
  EXPECT_TENSOR(TakeAlongAxis(x, Tensor{{2, 0}}), "s32[2,2] {{2, 0}, {5, 3}}");
  EXPECT_TENSOR(Linspace(1, 2, 3), "f64[3] {1, 1.5, 2}");
}

TEST(TensorOperations, Reductions) {
  const Tensor x = {{3, 1, 2}, {0, 5, 4}};
  EXPECT_TENSOR(Sum(x), "s32[] 15");
  EXPECT_TENSOR(Sum(Ones({300}, U8)), "u32[] 300");
  EXPECT_TENSOR(Sum(x > 1, 0), "s32[3] {1, 1, 2}");
  EXPECT_TENSOR(Max(x, -1, true), "s32[2,1] {{3}, {5}}");
  EXPECT_TENSOR(Prod(x, {1}) + Min(x), "s32[2] {6, 0}");
  EXPECT_TENSOR(Any(x == 0, 1) ^ All(x, 1), "pred[2] {true, true}");
  EXPECT_TENSOR(Variance(x, 0), "f64[3] {2.25, 4, 1}");
  EXPECT_TENSOR(Norm(Tensor{3, 4}), "f64[] 5");
  EXPECT_TENSOR(ArgMax(x) * 10 + ArgMin(x), "s64[2] {1, 10}");
  EXPECT_TENSOR(CumSum(x) + CumProd(x, 0), "s32[2,3] {{6, 5, 8}, {0, 10, 17}}");
  EXPECT_TENSOR(Sort(x) * 10 + ArgSort(x), "s64[2,3] {{11, 22, 30}, {0, 42, 51}}");
  EXPECT_TENSOR(TopK(x, 1, 0)[1], "s64[1,3] {{0, 1, 1}}");
  EXPECT_CLOSE(Softmax(Log(Tensor{1, 3}) + 1000), {0.25, 0.75});
  EXPECT_CLOSE(LogSoftmax(x), x - LogSumExp(x, 1, true));
  EXPECT_TENSOR(LogSumExp(Log(Zeros({2}))), "f64[] -inf");
}

TEST(TensorOperations, Matrices) {
  const Tensor a = {{0.0, 2, 1}, {3, 1, 0}, {1, 1, 4}};
  const Tensor spd = MatMul(a, a.T());
  const Tensor b = {1.0, 2, 3};
  EXPECT_CLOSE(MatMul(a, Solve(a, b)), b);
  EXPECT_CLOSE(MatMul(spd, SolvePositive(Stack({spd, spd}), Eye(3))), Stack({Eye(3), Eye(3)}));
  EXPECT_CLOSE(MatMul(Triu(spd), SolveUpper(spd, SolveLower(spd, MatMul(Tril(spd), b)))), b);
  EXPECT_CLOSE(MatMul(Inverse(a), a), Eye(3));
  EXPECT_CLOSE(Det(a), -22);
  EXPECT_CLOSE(Exp(LogAbsDet(a)), 22);
  EXPECT_CLOSE(Einsum("ii,j->j", {a, b}), Trace(a) * b);
  EXPECT_CLOSE(Outer(b, Diagonal(a)), MatMul(Diag(b), Ones({3, 3}), Diag(Diagonal(a))));
  EXPECT_CLOSE(MatMul(Cholesky(spd), Cholesky(spd).T()), spd);
  const Tensor wide = a[Range(0, 2)];
  const auto [l, u, rows] = Lu(wide);
  EXPECT_CLOSE(MatMul(l, u), wide[rows]);
  const auto [q, r] = Qr(wide.T());
  EXPECT_CLOSE(MatMul(q, r), wide.T());
  const auto [left, s, right] = Svd(wide);
  EXPECT_CLOSE(MatMul(left * s, right), wide);
  const auto [w, v] = Eigh(spd);
  EXPECT_CLOSE(MatMul(spd, v), v * w);
  const auto [values, vectors] = Eig(a);
  EXPECT_CLOSE(MatMul(a, vectors), vectors * values);
  EXPECT_FAILED(Solve(wide, b).status(), "expected a square matrix");
}

TEST(TensorOperations, SignalsAndImages) {
  const Tensor x = {1.0, 2, 0, -1, 5};
  EXPECT_CLOSE(Fft(x)[Range(0, 3)], RealFft(x));
  EXPECT_CLOSE(InverseFft(Fft(Outer(x, x), 2), 2), Outer(x, x));
  EXPECT_CLOSE(InverseRealFft(RealFft(x), 5), x);
  EXPECT_EQ(Fft(Ones({2}, F32)).type(), C64);
  const Tensor image = Reshape(x, {1, 5, 1});
  EXPECT_CLOSE(Convolve(image, Reshape({1, 10}, {2, 1, 1}), {.stride = 2, .padding = 1})(0, Range(), 0), {10, 2, 49});
  EXPECT_CLOSE(MaxPool(image, 2, {.dilation = 2})(0, Range(), 0), {1, 2, 5});
  EXPECT_CLOSE(MeanPool(image, 2, {.stride = 2})(0, Range(), 0), {1.5, -0.5});
}

// The expected values are those of jax.random.
TEST(TensorOperations, RandomNumbers) {
  const Tensor key = RandomKey(42);
  EXPECT_TENSOR(SplitKey(key), "u32[2,2] {{1832780943, 270669613}, {64467757, 2916123636}}");
  EXPECT_TENSOR(FoldIn(key, 7), "u32[2] {2547012911, 1371500959}");
  EXPECT_TENSOR(RandomBits(key, {3}), "u32[3] {2098992034, 2919706841, 2646866425}");
  EXPECT_CLOSE(RandomUniform(key, {2}, F32), {0.48870956897735596, 0.6797971725463867}, 0);
  EXPECT_CLOSE(RandomUniform(key, {2}, F64), {0.4267275666499091, 0.015010069515314584}, 0);
  EXPECT_CLOSE(RandomNormal(key, {2}, F32), {-0.02830461598932743, 0.46713176369667053}, 1e-6);
  EXPECT_CLOSE(RandomNormal(key, {2}, F64), {-0.18471174528191164, -2.1698245603977546});
  // Enough to be compiled.
  const Tensor dice = RandomInteger(key, {6000, 1}, 6);
  EXPECT_CLOSE(Sum(dice == Arange(6), 0), 1000 * Ones({6}), 100);
}

TEST(TensorOperations, WeakIntegersNeverWrapToFit) {
  const Tensor one = Convert(1, U8);
  EXPECT_TENSOR(Sum(Arange(300) >= 0) + one, "s32[] 301");
  EXPECT_TENSOR((Tensor{1, 1000} * one), "s32[2] {1, 1000}");
  EXPECT_FAILED((Tensor{1, -1} + Convert(1, U32)).status(), "-1 is out of the range of u32");
  EXPECT_TENSOR(Jit([](const Tensor& a, const Tensor& b) { return a + b; })(Ones({}, S32), int64{1} << 40),
                "s64[] 1099511627777");
  std::uint8_t byte = 0;
  EXPECT_FAILED(Tensor(300).CopyTo(byte), "out of the range");
}

TEST(TensorOperations, EdgesThatWouldLoseTheValue) {
  EXPECT_CLOSE(Tensor{1e8 + 0.5} + 0 * RandomNormal(RandomKey(0), {1}), Tensor{1e8 + 0.5}, 0);
  EXPECT_CLOSE(Pow(10, -3), 0.001);
  EXPECT_TENSOR(FloorDivide({1.0, -1.0}, 0.0), "f64[2] {inf, -inf}");
  EXPECT_CLOSE(MeanPool(Ones({1, 2, 1}, F16) * 60000, 2, {})(0, 0, 0), 60000, 0);
  EXPECT_FAILED(Diag(Eye(2)).status(), "expected a vector");
  static_assert(!std::is_convertible_v<double, Axes> && !std::is_convertible_v<bool, Axes> &&
                !std::is_convertible_v<bool, Subscript>);
}

}  // namespace
}  // namespace ingot
