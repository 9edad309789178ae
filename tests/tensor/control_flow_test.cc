#include "tensor/matchers.h"

namespace ingot {
namespace {

TEST(TensorControlFlow, LoopsCaptureArraysFromAnyDepth) {
  const auto table = Jit([](const Tensor& x) {
    return For(3, Zeros({3, 2}), [&](const Tensor& i, const Tensor& rows) {
      return For(2, rows, [&](const Tensor& j, const Tensor& inner) { return inner.At(i, j).Set(x[i] * 10 + j); });
    });
  });
  EXPECT_TENSOR(table(std::vector<float>{1, 2, 3}), "f32[3,2] {{10, 11}, {20, 21}, {30, 31}}");
}

TEST(TensorControlFlow, CountsMayBeData) {
  const auto triangle = [](const Tensor& n) {
    return For(n, 0, [](const Tensor& i, const Tensor& sum) { return sum + i; });
  };
  EXPECT_EQ(Jit(triangle)(5).As<int>(), 10);
  EXPECT_EQ(Vmap(triangle)(Tensor{0, 3, 5}).As<std::vector<int>>(), (std::vector{0, 3, 10}));
  EXPECT_TENSOR(For(0, 7, [](const Tensor&, const Tensor& x) { return x + 1; }), "s32[] 7");
}

TEST(TensorControlFlow, WhileStopsAtItsConditionOrItsBound) {
  const auto is_small = [](const Tensor& x) { return x < 100; };
  const auto twice = [](const Tensor& x) { return 2 * x; };
  EXPECT_TENSOR(While(1, is_small, twice), "s32[] 128");
  EXPECT_TENSOR(While(1, is_small, twice, 3), "s32[] 8");
}

TEST(TensorControlFlow, ScansStackTreesInEitherOrder) {
  const auto step = [](const Tensor& sum, const auto& x) {
    return std::pair{sum + x.first * x.second, std::vector{sum, x.first}};
  };
  const auto [total, ys] =
      Scan(0, std::pair{Tensor{1, 2, 3}, std::vector{1.0F, 10.0F, 100.0F}}, step, ScanOrder::kReverse);
  EXPECT_TENSOR(total, "f32[] 321");
  EXPECT_TENSOR(ys[0], "f32[3] {320, 300, 0}");
  EXPECT_TENSOR(ys[1], "s32[3] {1, 2, 3}");
  EXPECT_EQ(Scan(0, std::pair{Zeros({0}), Zeros({0})}, step).second[1].dimensions(), std::vector<int64>{0});
}

TEST(TensorControlFlow, BranchesAgreeOnAType) {
  const auto choose = Jit([](const Tensor& n, const Tensor& x) {
    return Switch(
        n, [] { return 1; },
        [&] {
          return If(
              x > 0, [&] { return x; }, [&] { return -x; });
        },
        [] { return 0.5; });
  });
  const Tensor x = Convert(-3, F32);
  EXPECT_TENSOR(choose(0, x), "f32[] 1");
  EXPECT_TENSOR(choose(1, x), "f32[] 3");
  EXPECT_TENSOR(choose(int64{1} << 32, x), "f32[] 0.5");
  EXPECT_TENSOR(choose(-1, x), "f32[] 0.5");
}

TEST(TensorControlFlow, MisfitsAreErrors) {
  const Tensor x = Ones({2}, F32);
  const auto identity = [](const Tensor& state) { return state; };
  EXPECT_FAILED(For(2, x, [](const Tensor&, const Tensor& s) { return Sum(s); }).status(),
                "For(f32[2]): array 0 of the state is f32[2], but a step makes it f32[]");
  EXPECT_FAILED(For(2, x, [](const Tensor&, const Tensor& s) { return Convert(s, F64); }).status(), "makes it f64[2]");
  EXPECT_FAILED(For(2, x,
                    [](const Tensor&, const Tensor& s) {
                      return std::pair{s, s};
                    })
                    .status(),
                "returns 2 arrays, expected 1");
  EXPECT_FAILED(While(
                    x, [](const Tensor& s) { return s > 0; }, identity)
                    .status(),
                "the condition gives pred[2]");
  EXPECT_FAILED(If(
                    x > 0, [] { return 1; }, [] { return 2; })
                    .status(),
                "Where chooses");
  EXPECT_FAILED(If(
                    true, [&] { return -x; }, [] { return 2; })
                    .status(),
                "one branch gives f32[2], but another s32[]");
  const auto step = [](const Tensor& s, const auto&) { return std::pair{s, s}; };
  EXPECT_FAILED(Scan(0, std::pair{x, Ones({3})}, step).second.status(), "2 and 3 rows");
  EXPECT_FAILED(Scan(0, 1.0, step).first.status(), "a scalar has no rows");
}

TEST(TensorControlFlow, ATracedTensorCannotLeaveItsFunction) {
  Tensor leaked;
  EXPECT_TRUE(For(2, 1.0, [&](const Tensor&, const Tensor& x) { return leaked = x + 1; }).ok());
  EXPECT_FAILED((leaked + 1).status(), "outside the function that made it");
  EXPECT_FAILED(Jit([&](const Tensor& x) { return x + leaked; })(1.0).status(), "outside the function that made it");
  EXPECT_FAILED(Jit([](const Tensor& x) { return x; })(leaked).status(), "has no values");
}

TEST(TensorControlFlow, TreesMustKeepTheirStructure) {
  const Tensor v = {1.0, 2.0};
  const auto loses_one = [](const Tensors& s, const Tensor& x) { return std::pair{Tensors(1, s[0] + x), s[1]}; };
  EXPECT_FAILED(Scan(Tensors(2, v), v, loses_one).second.status(), "returns 1 arrays, expected 2");
  const auto lists = [&](size_t a, size_t b) { return [=] { return std::pair{Tensors(a, v), Tensors(b, v)}; }; };
  EXPECT_FAILED(If(v[0] > 0, lists(1, 2), lists(2, 1)).first[0].status(), "other lengths");
}

TEST(TensorControlFlow, ACounterIsNotNarrowed) {
  const auto count = [](const Tensor& i, const Tensor& n) { return n + (i < Convert(200, U8)); };
  EXPECT_TENSOR(For(1000, 0, count), "s32[] 200");
  EXPECT_FAILED(If(
                    true, [] { return 300; }, [] { return Convert(1, U8); })
                    .status(),
                "300 is out of the range of u8");
}

}  // namespace
}  // namespace ingot
