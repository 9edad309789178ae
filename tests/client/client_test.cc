// The public API, on each back end. tests/package runs the specification's own checks.
#include <gmock/gmock.h>

#include <cmath>
#include <functional>
#include <thread>

#include "ingot/ingot.h"

namespace ingot {
namespace {

using ::testing::HasSubstr;
using Handle = ComputationDataHandle;

Shape Of(PrimitiveType type, ArraySlice<int64> dimensions = {}) { return ShapeUtil::MakeShape(type, dimensions); }

Computation Function(const std::vector<Shape>& parameters,
                     const std::function<void(ComputationBuilder&, const std::vector<Handle>&)>& body) {
  ComputationBuilder b(nullptr, "function");
  std::vector<Handle> x;
  x.reserve(parameters.size());
  for (const Shape& shape : parameters) x.push_back(b.Parameter(std::ssize(x), shape, ""));
  body(b, x);
  return *b.Build().ValueOrDie();
}

class Api : public ::testing::TestWithParam<const char*> {
 protected:
  // The result as text, or the error.
  std::string Run(const Computation& computation, const RunOptions& options = {}) {
    const auto result = client_->ExecuteAndTransfer(computation, {}, options);
    return result.ok() ? result.ValueOrDie()->ToString() : result.status().message();
  }
  std::string Run(Handle /*last*/) {
    const auto built = b_.Build();
    return built.ok() ? Run(*built.ValueOrDie()) : built.status().message();
  }
  Handle Matrix() { return b_.ConstantR2<int32>({{1, 2, 3}, {4, 5, 6}}); }
  Handle Ints(ArraySlice<int32> values) { return b_.ConstantR1<int32>(values); }
  Handle Int(int32 value) { return b_.ConstantR0(value); }

  const std::unique_ptr<Client> client_ = Client::Create({.backend = GetParam()}).ConsumeValueOrDie();
  ComputationBuilder b_{client_.get(), "test"};
  const Computation add_ = Function({Of(S32), Of(S32)}, [](auto& b, auto& x) { b.Add(x[0], x[1]); });
  const Computation sub_ = Function({Of(S32), Of(S32)}, [](auto& b, auto& x) { b.Sub(x[0], x[1]); });
};
INSTANTIATE_TEST_SUITE_P(Backends, Api, ::testing::Values("cpu", "interpreter"),
                         [](const auto& test) { return test.param; });

TEST_P(Api, AnAliasedArgumentIsUpdatedInPlaceOrCopied) {
  const Computation plain =
      Function({Of(S32, {3}), Of(S32, {3})}, [](auto& b, auto& x) { b.Add(b.Rev(x[1], {0}), x[0]); });
  const Computation aliased =
      *Computation::FromText(plain.WithAliases({{1, 0}}).ValueOrDie()->ToText().ValueOrDie()).ValueOrDie();
  EXPECT_EQ(aliased.aliases(), (std::vector<Alias>{{1, 0}}));
  const auto run = [&](const Computation& computation, const int32* x, const int32* state, int32* result) {
    const auto executable = client_->Compile(computation).ConsumeValueOrDie();
    std::vector<std::byte> scratch(executable->scratch_bytes());
    return executable->Run({x, state}, {result}, scratch).message();
  };
  std::vector<int32> x = {10, 20, 30};
  std::vector<int32> state = {1, 2, 3};
  std::vector<int32> other(3);
  EXPECT_EQ(run(aliased, x.data(), state.data(), other.data()), "");
  EXPECT_EQ(state, (std::vector{1, 2, 3}));
  EXPECT_EQ(run(aliased, x.data(), state.data(), state.data()), "");
  EXPECT_EQ(state, (std::vector{13, 22, 31}));
  EXPECT_EQ(other, state);
  EXPECT_THAT(run(aliased, x.data(), state.data(), x.data()), HasSubstr("overlaps argument array 0"));
  EXPECT_THAT(run(aliased, state.data(), state.data(), state.data()), HasSubstr("overlaps argument array 0"));
  EXPECT_THAT(run(plain, x.data(), state.data(), state.data()), HasSubstr("overlaps argument array 1"));
  EXPECT_THAT(plain.WithAliases({{2, 0}}).status().message(), HasSubstr("no argument 2"));
  EXPECT_THAT(plain.WithAliases({{0, 0}, {1, 0}}).status().message(), HasSubstr("in two aliases"));
}

TEST_P(Api, AnErrorNamesTheCallsFileLineMethodAndShapes) {
  const Handle m = Matrix();
  const int line = __LINE__ + 1;
  const Handle bad = b_.Dot(m, m);
  EXPECT_THAT(Run(b_.Neg(bad)), HasSubstr("client_test.cc:" + std::to_string(line) +
                                          ": Dot(s32[2,3], s32[2,3]): the contracting dimensions"));
  EXPECT_THAT(Run(b_.Neg(m)), HasSubstr("before its last Build"));
  EXPECT_THAT(Run(b_.ConstantR1<float>(-1, 0)), HasSubstr("negative size"));
  EXPECT_THAT(Run(b_.Switch(Int(0), {nullptr}, {})), HasSubstr("branch 0 is null"));
  EXPECT_THAT(Client::Create({.backend = "abacus"}).status().message(), HasSubstr("no back end named 'abacus'"));
}

TEST_P(Api, MovesElements) {
  EXPECT_EQ(Run(b_.Transpose(b_.StridedSlice(Matrix(), {0, 0}, {2, 3}, {1, 2}), {1, 0})), "s32[2,2] {{1, 4}, {3, 6}}");
  EXPECT_EQ(Run(b_.Add(b_.BroadcastInDim(Ints({10, 20}), {2, 2}, {0}), b_.Iota(Of(S32, {2, 2}), 1))),
            "s32[2,2] {{10, 11}, {20, 21}}");
  EXPECT_EQ(Run(b_.DynamicSlice(Matrix(), {Int(1), Int(9)}, {1, 2})), "s32[1,2] {{5, 6}}");
  EXPECT_EQ(Run(b_.DynamicUpdateSlice(Ints({1, 2, 3}), Ints({9}), {Int(1)})), "s32[3] {1, 9, 3}");
  EXPECT_EQ(Run(b_.Gather(Matrix(), Ints({2, 0}), {{0}, {1}, {1}, 1}, {2, 1})), "s32[2,2] {{3, 1}, {6, 4}}");
  EXPECT_EQ(Run(b_.Scatter(Ints({0, 0}), Ints({1, 5, 1}), Ints({1, 2, 4}), sub_, {{}, {0}, {0}, 1})), "s32[2] {0, -5}");
}

TEST_P(Api, DoesLinearAlgebra) {
  EXPECT_EQ(Run(b_.DotGeneral(Matrix(), Matrix(), {{1}, {1}, {0}, {0}}, S64)), "s64[2] {14, 77}");
  const Handle signal = b_.ReshapeTo(Matrix(), {1, 2, 3});
  EXPECT_EQ(Run(b_.Convolution(signal, b_.ReshapeTo(Ints({1, 10, 1, -1}), {2, 1, 2}),
                               {.padding = {{0, 1}}, .kernel_dilation = {2}, .feature_group_count = 2})),
            "s32[1,2,2] {{{31, 2}, {-2, 5}}}");
  EXPECT_EQ(Run(b_.Abs(b_.Fft(b_.ConstantR1<float>({3, 4, 0, 0}), FftType::kRealForward, {4}))), "f32[3] {7, 5, 1}");
  const Handle factor = b_.Cholesky(b_.ConstantR2<float>({{4, 2}, {2, 17}}), true);
  EXPECT_EQ(Run(b_.TriangularSolve(factor, b_.ConstantR2<float>({{4}, {8}}), {.transpose_a = true})),
            "f32[2,1] {{1}, {2}}");
}

TEST_P(Api, SortsScansAndBranches) {
  EXPECT_EQ(Run(b_.SortKeyValue(b_.ConstantR1<float>({NAN, 2, 1, 2}), Ints({0, 1, 2, 3}))),
            "(f32[4] {1, 2, 2, nan}, s32[4] {2, 1, 3, 0})");
  const Computation greater = Function({Of(S32), Of(S32)}, [](auto& b, auto& x) { b.Gt(x[0], x[1]); });
  EXPECT_EQ(Run(b_.SortBy({Matrix()}, greater, 0)), "s32[2,3] {{4, 5, 6}, {1, 2, 3}}");
  EXPECT_EQ(Run(b_.TopK(Ints({5, 9, 7}), 2)), "(s32[2] {9, 7}, s32[2] {1, 2})");
  EXPECT_EQ(Run(b_.Scan(Matrix(), Int(0), add_, 1)), "s32[2,3] {{1, 3, 6}, {4, 9, 15}}");
  EXPECT_EQ(Run(b_.Conditional(b_.ConstantR0(true), add_, sub_, {Int(5), Int(3)})), "s32[] 8");
  EXPECT_EQ(Run(b_.Switch(Int(-4), {&add_, &sub_}, {Int(5), b_.Call(add_, {Int(1), Int(2)})})), "s32[] 2");
}

TEST_P(Api, EffectsAfterSetReturnValueDoNotRun) {
  b_.Outfeed(Int(1));
  ASSERT_TRUE(b_.SetReturnValue(Int(7)).ok());
  b_.Outfeed(Int(2));
  EXPECT_EQ(Run(b_.Infeed(Of(S32))), "s32[] 7");
  b_.Outfeed(b_.Tuple({Int(3), b_.Complex(b_.ConstantR0(1.0F), b_.ConstantR0(2.0F))}));
  EXPECT_EQ(Run(Int(0)), "s32[] 0");
  EXPECT_EQ(client_->TransferFromOutfeed().ValueOrDie().ToString(), "s32[] 1");
  EXPECT_EQ(client_->TransferFromOutfeed().ValueOrDie().ToString(), "(s32[] 3, c64[] (1, 2))");
}

TEST_P(Api, AnotherThreadCancelsAWaitOrAnEndlessLoop) {
  const Computation waits = Function({}, [](auto& b, auto&) {
    b.Outfeed(b.ConstantR0(0));
    b.Infeed(Of(S32));
  });
  const Computation nonzero = Function({Of(S32)}, [](auto& b, auto& x) { b.Ne(x[0], b.ConstantR0(0)); });
  const Computation triple = Function({Of(S32)}, [](auto& b, auto& x) { b.Mul(x[0], b.ConstantR0(3)); });
  const Computation spins = Function({}, [&](auto& b, auto&) {
    b.Outfeed(b.ConstantR0(0));
    b.While(nonzero, triple, b.ConstantR0(1));
  });
  for (const Computation* computation : {&waits, &spins}) {
    Cancellation cancellation;
    const std::jthread canceller([&] {
      EXPECT_TRUE(client_->TransferFromOutfeed().ok());  // the execution has started
      cancellation.Cancel();
    });
    EXPECT_EQ(client_->Execute(*computation, {}, {&cancellation}).status().code(), StatusCode::kCancelled);
    EXPECT_EQ(client_->TransferFromOutfeed(&cancellation).status().code(), StatusCode::kCancelled);
  }
}

TEST_P(Api, SeedsRepeatRandomNumbers) {
  const Computation noise =
      Function({}, [](auto& b, auto&) { b.RngNormal(b.ConstantR0(0.0), b.ConstantR0(1.0), Of(F64, {3})); });
  const std::string first = Run(noise);
  EXPECT_THAT(first, HasSubstr("f64[3]"));
  EXPECT_NE(Run(noise), first);
  client_->SetSeed(0);
  EXPECT_EQ(Run(noise), first);
  EXPECT_EQ(Run(noise, {.seed = 5}), Run(noise, {.seed = 5}));
  EXPECT_NE(Run(noise, {.seed = 5}), Run(noise, {.seed = 6}));
}

TEST_P(Api, LoadsText) {
  const auto loaded = Computation::FromText(
      "func.func @main() -> tensor<2xi32> {\n %0 = stablehlo.iota dim = 0 : tensor<2xi32>\n return %0 : "
      "tensor<2xi32>\n}");
  EXPECT_EQ(Run(*loaded.ValueOrDie()), "s32[2] {0, 1}");
  EXPECT_EQ(Run(*Computation::FromText(loaded.ValueOrDie()->ToText().ValueOrDie()).ValueOrDie()), "s32[2] {0, 1}");
  EXPECT_FALSE(Computation::FromText("func.func @main(").ok());
  EXPECT_THAT(Computation::FromFile("no-such-file.mlir").status().message(), HasSubstr("no-such-file.mlir"));
}

TEST_P(Api, AnExecutableRunsOnTheCallersMemoryAndChecksIt) {
  const Computation noisy = Function({Of(S32, {2, 2})}, [](auto& b, auto& x) {
    b.Add(x[0], b.RngUniform(b.ConstantR0(10), b.ConstantR0(11), Of(S32)));
  });
  const auto code =
      client_->Compile(noisy, {ShapeUtil::MakeShapeWithLayout(S32, {2, 2}, {{0, 1}})}).ConsumeValueOrDie();
  std::array<int32, 5> x = {1, 2, 3, 4};
  std::array<int32, 4> result = {};
  std::vector<std::byte> scratch(code->scratch_bytes() + 1);
  EXPECT_TRUE(code->Run({x.data()}, {result.data()}, std::span(scratch).subspan(1)).ok());
  EXPECT_EQ(result, (std::array{11, 13, 12, 14}));

  const void* misaligned = reinterpret_cast<const char*>(x.data()) + 1;
  EXPECT_THAT(code->Run({}, {result.data()}, scratch).message(), HasSubstr("expected 1 argument arrays, found 0"));
  EXPECT_THAT(code->Run({x.data()}, {nullptr}, scratch).message(), HasSubstr("is null"));
  EXPECT_THAT(code->Run({misaligned}, {result.data()}, scratch).message(), HasSubstr("not aligned"));
  EXPECT_THAT(code->Run({x.data()}, {&x[1]}, scratch).message(), HasSubstr("overlaps argument"));
  EXPECT_THAT(code->Run({x.data()}, {result.data()}, {}).message(), HasSubstr("the scratch has 0 bytes"));
  EXPECT_THAT(client_->Compile(noisy, {Of(F32)}).status().message(), HasSubstr("is f32[], expected s32[2,2]"));
}

TEST_P(Api, RefusesAResultLargerThanMemory) {
  EXPECT_THAT(Run(b_.Broadcast(Int(1), {int64{1} << 50})), HasSubstr("bytes"));
}

}  // namespace
}  // namespace ingot
