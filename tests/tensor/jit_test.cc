#include <numeric>
#include <thread>

#include "ingot/client.h"
#include "ingot/eigen.h"
#include "support/folder.h"
#include "tensor/matchers.h"

namespace ingot {
namespace {

using RowMajor23 = Eigen::Matrix<double, 2, 3, Eigen::RowMajor>;

Tensor Numbered(const Tensor& x) { return x + 100 * Reshape(Arange(x.size()), x.dimensions()); }

TEST(TensorJit, CompilesOnceForEachSignature) {
  int traces = 0;
  const auto twice = Jit([&](const Tensor& x) {
    ++traces;
    return 2 * x;
  });
  for (int round = 0; round < 2; ++round) {
    EXPECT_TENSOR(twice(std::vector{1.0F}), "f32[1] {2}");
    EXPECT_TENSOR(twice(std::vector{1.0F, 2.0F}), "f32[2] {2, 4}");
    EXPECT_TENSOR(twice(Ones({2, 1}, S8)), "s8[2,1] {{2}, {2}}");
    EXPECT_TENSOR(twice(Ones({1, 2}, S8)), "s8[1,2] {{2, 2}}");
    EXPECT_TENSOR(twice(round + 0.25) * Ones({}, F16), round == 0 ? "f16[] 0.5" : "f16[] 2.5");
  }
  EXPECT_EQ(traces, 5);
}

TEST(TensorJit, ListsOfListsAreToldApart) {
  const auto first = Jit([](const std::vector<Tensors>& lists) { return lists[0]; });
  EXPECT_EQ(first(std::vector<Tensors>{{1, 2}, {3}}).size(), 2);
  EXPECT_EQ(first(std::vector<Tensors>{{1}, {2, 3}}).size(), 1);
}

TEST(TensorJit, EigenMatricesInEitherOrder) {
  const RowMajor23 rows{{1, 2, 3}, {4, 5, 6}};
  const RowMajor23 expected{{1, 102, 203}, {304, 405, 506}};
  const Eigen::MatrixXd columns = rows;
  const auto numbered = Jit(Numbered);
  EXPECT_EQ(numbered(rows).As<Eigen::MatrixXd>(), expected);
  EXPECT_EQ(numbered(columns).As<RowMajor23>(), expected);
  EXPECT_EQ(Tensor(columns.transpose()).As<Eigen::MatrixXd>(), rows.transpose());

  Eigen::Matrix<double, 2, 3> out;
  EXPECT_TRUE(numbered.Into(out, rows).ok());
  EXPECT_EQ(out, expected);
  double memory[6] = {};
  EXPECT_TRUE(numbered.Into(Eigen::Map<RowMajor23>(memory), columns).ok());
  EXPECT_EQ(memory[1], 102);
}

TEST(TensorJit, StridedViewsLeaveTheirNeighboursAlone) {
  Eigen::Matrix3d m = Eigen::Matrix3d::Ones();
  const auto numbered = Jit(Numbered);
  EXPECT_TRUE(numbered.Update(m.topLeftCorner<2, 2>()).ok());
  EXPECT_TRUE(numbered.Into(m.row(2), m.diagonal()).ok());
  EXPECT_EQ(m, (Eigen::Matrix3d{{1, 101, 1}, {201, 301, 1}, {1, 401, 201}}));
}

TEST(TensorJit, TypesAndLengthsAreChecked) {
  const auto same = Jit([](const Tensor& x) { return x; });
  const std::array<double, 3> three = {1, 2, 3};
  std::vector<float> singles(3, 7);
  std::vector<double> two(2, 7);
  Eigen::Matrix<double, 3, 2> tall;
  EXPECT_FAILED(same.Into(std::span(singles), three),
                "Jit(f64[3]): f64[3] cannot be written to a destination of f32[3]");
  EXPECT_FAILED(same.Into(two, three), "f64[3] cannot be written to a destination of f64[2]");
  EXPECT_FAILED(same.Into(tall, RowMajor23::Zero().eval()), "f64[2,3] cannot be written to a destination of f64[3,2]");
  EXPECT_FAILED(same.Into(std::tie(two, singles), two), "returns 1 arrays, but there are 2 destinations");
  EXPECT_FAILED(Tensor(three).CopyTo(singles), "cannot be written");
  EXPECT_EQ(singles[0] + two[0], 14);
  EXPECT_DEATH(Tensor(three).As<Eigen::Vector2d>(), "cannot be written");
}

TEST(TensorJit, ResultsMayOverlapArguments) {
  std::vector<double> x(40);
  std::iota(x.begin(), x.end(), 0);
  const std::span<double> all = x;
  const auto flip = Jit([](const Tensor& a) { return Flip(a); });
  EXPECT_TRUE(flip.Into(all.subspan(1), all.first(39)).ok());
  EXPECT_EQ(x[1] * 100 + x[39], 3800);
  EXPECT_TRUE(Jit([](const Tensor& a, const Tensor& b) { return a + Flip(b); }).Update(x, x).ok());
  EXPECT_EQ(x[1] * 100 + x[38], 3939);
  const auto both = Jit([](const Tensor& a) { return std::pair{a, a}; });
  EXPECT_FAILED(both.Into(std::tie(x, x), x), "overlaps another");
}

TEST(TensorJit, UpdatesATensorInPlaceOnlyIfNothingSharesIt) {
  const auto swap = Jit([](const Tensor& a, const Tensor& b, const Tensor& step) { return std::pair{b + step, a}; });
  Tensor a = Zeros({2}, F32);
  Tensor b = Ones({2}, F32);
  const Tensor kept = b;
  const void* memory = a.literal().bytes().data();
  EXPECT_TRUE(swap.Update(std::tie(a, b), 10).ok());
  EXPECT_TENSOR(Stack({a, b, kept}), "f32[3,2] {{11, 11}, {0, 0}, {1, 1}}");
  EXPECT_EQ(a.literal().bytes().data(), memory);
}

TEST(TensorJit, AnyErrorInTheFunctionFailsEveryCall) {
  const auto careless = Jit([](const Tensor& x) {
    const Tensor unused = x[5];
    return std::vector{x, x};
  });
  for (int call = 0; call < 2; ++call) EXPECT_FAILED(careless(Ones({2}))[1].status(), "there is no position 5");
  const auto same = Jit([](const Tensor& x) { return x; });
  EXPECT_FAILED(same(Ones({2})[3]).status(), "no position 3");
  EXPECT_FAILED(same(Ones({2})[4]).status(), "no position 4");
}

TEST(TensorJit, ThreadsShareOneFunction) {
  const auto total = Jit([](const Tensor& x) { return Sum(x); });
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&] {
      for (int call = 0; call < 200; ++call) {
        int sum = 0;
        EXPECT_TRUE(total.Into(sum, std::vector(call % 3, call)).ok());
        EXPECT_EQ(sum, call % 3 * call);
      }
    });
  }
}

TEST(TensorJit, NestsAndTakesAClient) {
  const auto interpreter = Client::Create({.backend = "interpreter"}).ConsumeValueOrDie();
  const auto square = Jit([](const Tensor& x) { return x * x; });
  EXPECT_CLOSE(Jit(Grad(square), interpreter.get())(3.0), 6);
}

TEST(TensorJit, WritesAnObjectFile) {
  const testing::Folder folder;
  ASSERT_TRUE(
      Jit(Grad([](const Tensor& x) { return Sum(x * x); })).WriteObject(folder / "slope", Zeros({2}, F32)).ok());
  folder.Write("main.c", R"(#include <stdio.h>
    #include "slope.h"
    int main(void) {
      static _Alignas(64) char scratch[SLOPE_SCRATCH_BYTES + 1];
      float x[2] = {1, 4}, y[2];
      return slope_run((const void*[]){x}, (void*[]){y}, scratch, NULL) || printf("%g %g", y[0], y[1]) < 0;
    })");
  EXPECT_EQ(folder.Run("cc main.c slope.o -lm && ./a.out"), "2 8");
}

TEST(TensorJit, AnExceptionInTheFunction) {
  const auto throws = Jit([](const Tensor&) -> Tensor { throw std::runtime_error("mine"); });
  EXPECT_FAILED(throws(1.0).status(), "the function threw an exception: mine");
  int calls = 0;
  const auto once = Jit([&](const Tensor& x) { return calls++ == 0 ? throw 1 : x; });
  double result = 0;
  EXPECT_THROW(static_cast<void>(once.Into(result, 2.0)), int);
  EXPECT_TRUE(once.Into(result, 2.0).ok());
  EXPECT_EQ(result, 2);
}

TEST(TensorJit, EigensRowVectorsAreRows) {
  const Eigen::RowVector2d h{1, 2};
  EXPECT_TENSOR(Tensor(h), "f64[1,2] {{1, 2}}");
  EXPECT_FALSE(MatMul(Eigen::Vector2d{3, 4}, h).ok());
  EXPECT_EQ((Tensor{1.0, 2.0}.As<Eigen::RowVectorXd>()), h);
  EXPECT_EQ((Tensor{1.0, 2.0}.As<Eigen::MatrixXd>()), h.transpose());
  using Small = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, 0, 4, 4>;
  EXPECT_DEATH(Ones({9, 9}).As<Small>(), "cannot be written");
}

}  // namespace
}  // namespace ingot
