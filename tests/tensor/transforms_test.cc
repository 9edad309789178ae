#include "ingot/tensor/builder.h"
#include "tensor/matchers.h"

namespace ingot {
namespace {

struct Affine {
  Tensor scale;
  std::vector<Tensor> shifts;
  auto Fields() { return std::tie(scale, shifts); }
};

TEST(TensorTransforms, DerivativesOfAnyOrder) {
  const auto quartic = [](const Tensor& x) { return Pow(x, 4); };
  EXPECT_CLOSE(Grad(quartic)(2), 32);
  EXPECT_CLOSE(Grad(Grad(Grad(Grad(quartic))))(2.0), 24);
  const auto f = [](const Tensor& x) { return x[0] * x[0] * x[1]; };
  EXPECT_CLOSE(Jacobian(Grad(f))(Tensor{3.0, 5}), {{10, 6}, {6, 0}});
}

TEST(TensorTransforms, AnInnerDerivativeTreatsWhatItCapturesAsConstant) {
  const auto outer = [](const Tensor& x) { return x * Grad([&](const Tensor& y) { return x + y; })(x); };
  EXPECT_CLOSE(Grad(outer)(5.0), 1);
}

TEST(TensorTransforms, GradientsOfTrees) {
  const auto loss = [](const Affine& p, const Tensor& x) { return std::pair{Sum(p.scale * x + p.shifts[0]), x * 2}; };
  const auto [value, slope] = ValueAndGrad(loss)(Affine{2.0, {1.0, Ones({2}, S8)}}, Tensor{3, 4});
  EXPECT_CLOSE(value.first, 16);
  EXPECT_CLOSE(value.second, {6, 8});
  EXPECT_CLOSE(slope.scale, 7);
  EXPECT_CLOSE(slope.shifts[0], 2);
  EXPECT_TENSOR(slope.shifts[1], "s8[2] {0, 0}");
  EXPECT_CLOSE(TreeMap([](const Tensor& a, const Tensor& b) { return a * b; }, slope, slope).scale, 49);
}

TEST(TensorTransforms, BothModesGiveTheJacobian) {
  const Tensor a = {{1.0, 2, 3, 4, 5}, {6, 7, 8, 9, 0}};
  const auto f = [&](const Tensor& x) { return MatMul(a, Square(x)); };
  const Tensor x = Linspace(1, 5, 5);
  EXPECT_CLOSE(Jacobian(f)(x), 2 * a * x);
  EXPECT_CLOSE(Jacobian([&](const Tensor& y) { return MatMul(y, a); })(Ones({2})), a.T());
  EXPECT_CLOSE(Jvp(f, x, Ones({5})).second, Sum(2 * a * x, 1));
  EXPECT_CLOSE(Vjp(f, x, Tensor{1, 0}).second, 2 * a[0] * x);
}

TEST(TensorTransforms, ConventionsAtKinks) {
  const auto at_zero = [](const auto& f) { return Grad(f)(0.0); };
  EXPECT_CLOSE(at_zero([](const Tensor& x) { return Abs(x); }), 0);
  EXPECT_CLOSE(at_zero([](const Tensor& x) { return Relu(x); }), 0);
  EXPECT_CLOSE(at_zero([](const Tensor& x) { return Maximum(x, 0); }), 0.5);
  EXPECT_CLOSE(at_zero([](const Tensor& x) { return Maximum(x, 0) + Log1p(Exp(-Abs(x))); }), 0.5);
  EXPECT_CLOSE(at_zero([](const Tensor& x) { return Pow(x, 0) + Pow(0, x + 1) + StopGradient(x); }), 0);
  EXPECT_CLOSE(Grad([](const Tensor& x) { return Max(x); })(Tensor{1.0, 3, 3}), {0, 0.5, 0.5});
  EXPECT_CLOSE(Grad([](const Tensor& x) { return Prod(x); })(Tensor{2.0, 0, 3}), {0, 6, 0});
  // Downhill for a real function of a complex number.
  EXPECT_CLOSE(Grad([](const Tensor& z) { return Square(Abs(z)); })(std::complex(3.0, 4.0)), std::complex(6.0, 8.0));
}

TEST(TensorTransforms, FactorizationsAtSpecialMatrices) {
  const Tensor twist = {{0.0, 1}, {0, 0}};
  EXPECT_CLOSE(Grad([](const Tensor& a) { return Sum(Eigh(a)[0]); })(Eye(2)), Eye(2));
  EXPECT_CLOSE(Grad([](const Tensor& a) { return Det(a); })(Tensor{{1.0, 2}, {2, 4}}), {{4, -2}, {-2, 1}});
  EXPECT_CLOSE(Jvp([](const Tensor& a) { return Qr(a)[0]; }, Eye(2), twist.T()).second, twist.T() - twist);
  EXPECT_CLOSE(Grad([](const Tensor& a) { return Sum(Inverse(a)); })(2 * Eye(2)), -0.25 * Ones({2, 2}));
}

TEST(TensorTransforms, ReverseModeNeedsABoundOnALoop) {
  const auto doubled = [](std::optional<int64> bound) {
    return [=](const Tensor& x) {
      return While(
          x, [](const Tensor& y) { return y < 100; }, [](const Tensor& y) { return 2 * y; }, bound);
    };
  };
  EXPECT_FAILED(Grad(doubled({}))(3.0).status(), "needs a bound on the number of a loop's steps");
  EXPECT_CLOSE(Jvp(doubled({}), 3.0, 1).second, 64);
  EXPECT_CLOSE(Grad(doubled(10))(3.0), 64);
  EXPECT_CLOSE(Vmap(Grad(doubled(10)))(Tensor{3.0, 60, 200}), {64, 2, 1});
  EXPECT_CLOSE(Grad([&](const Tensor& x) { return Sum(Vmap(doubled(10))(x)); })(Tensor{3.0, 60, 200}), {64, 2, 1});
}

TEST(TensorTransforms, ABranchThatIsNotTakenAddsNoNan) {
  const auto safe_root = [](const Tensor& x) {
    return If(
        x > 0, [&] { return Sqrt(x); }, [&] { return 3 * x; });
  };
  EXPECT_CLOSE(Grad([&](const Tensor& x) { return Sum(Vmap(safe_root)(x)); })(Tensor{-1.0, 0, 4}), {3, 3, 0.25});
}

int64 ScratchBytes(const StatusOr<std::unique_ptr<Computation>>& computation) {
  return ClientLibrary::ClientLibraryOrDie()->Compile(*computation.ValueOrDie()).ValueOrDie()->scratch_bytes();
}

TEST(TensorTransforms, LongLoopsAreCheckpointed) {
  constexpr int64 kSteps = 100'003;  // whose residuals would take 400 MB
  const auto evolve = [](const Tensor& x, const Tensor& forces) {
    const auto step = [](const Tensor& y, const Tensor& force) { return std::pair{y + 1e-5 * force * y * y, y[0]}; };
    const auto [last, firsts] = Scan(x, forces, step);
    return Sum(last) + Mean(firsts);
  };
  const auto both = [&](const auto& point) { return evolve(point.first, point.second); };
  const std::pair point{Linspace(-0.5, 0.5, 512, F64), Linspace(0, 1, kSteps, F64)};
  const auto gradient = Jit(Grad(both));
  const auto [by_x, by_forces] = gradient(point);
  EXPECT_CLOSE(Sum(by_x) + Sum(by_forces), Jvp(both, point, std::pair{Ones({512}), Ones({kSteps})}).second, 1e-8);
  EXPECT_LT(ScratchBytes(gradient.Trace(point)), 16 << 20);

  const auto halved = [](const Tensor& x) {
    return Sum(While(
        x, [](const Tensor& y) { return y[0] > 1e-3; }, [](const Tensor& y) { return y * y; }, 10'000'000));
  };
  EXPECT_CLOSE(Jit(Grad(halved))(Tensor{0.5, 1}), {16 * Pow(0.5, 15), 16});
  EXPECT_LT(ScratchBytes(Jit(Grad(halved)).Trace(Ones({2}))), 1 << 20);
}

TEST(TensorTransforms, CheckpointKeepsOnlyArguments) {
  const auto layers = [](const Tensor&, Tensor x) {
    for (int i = 0; i < 8; ++i) x = Sin(x);
    return x;
  };
  const auto deep = [](const auto& step) { return Jit(Grad([=](const Tensor& x) { return Sum(For(50, x, step)); })); };
  const Tensor x = Linspace(0, 1, 1000);
  EXPECT_CLOSE(deep(Checkpoint(layers))(x), deep(layers)(x));
  EXPECT_LT(4 * ScratchBytes(deep(Checkpoint(layers)).Trace(x)), ScratchBytes(deep(layers).Trace(x)));
}

TEST(TensorTransforms, ACustomRuleServesBothModes) {
  const auto round = [](const Tensor& x) { return Round(x); };
  const auto check = [](const auto& f) {
    EXPECT_CLOSE(Jvp(f, 2.2, 1).first, 2);
    EXPECT_CLOSE(Jvp(f, 2.2, 10).second, 44);
    EXPECT_CLOSE(Grad(f)(2.2), 4.4);
    EXPECT_CLOSE(Grad(Grad(f))(2.2), 2 + 2.2 * 4.4);
    EXPECT_CLOSE(Grad([&](const Tensor& x) { return Sum(Vmap(f)(x)); })(Tensor{2.2, 3}), {4.4, 9});
  };
  const auto rule = [](const Tensor& x, const Tensor& y, const Tensor& direction) { return x * y * direction; };
  check(WithJvp(round, rule));
  check(WithVjp(round, rule));
  const auto captures = [&](const Tensor& w) { return WithJvp([&](const Tensor& x) { return x * w; }, rule)(w); };
  EXPECT_FAILED(Grad(captures)(1.0).status(), "captures an array that varies");
}

TEST(TensorTransforms, MisuseIsAnError) {
  const auto twice = [](const Tensor& x) { return 2 * x; };
  EXPECT_FAILED(Grad(twice)(Ones({2})).status(), "Grad(f64[2]): the function gives f64[2], expected one real number");
  EXPECT_FAILED(Grad(twice)(Ones({}, S32)).status(), "no floating-point array");
  EXPECT_FAILED(Jvp(twice, Ones({2}), 1).second.status(), "tangent 0 is s32[], expected f64[2]");
  EXPECT_FAILED(Vmap([](const Tensor& a, const Tensor& b) { return a + b; })(Ones({2}), Ones({3})).status(),
                "2 and 3 rows");
}

TEST(TensorTransforms, ThroughTheBuilderAndBack) {
  using Handles = std::vector<ComputationDataHandle>;
  const auto cubed = [](ComputationBuilder& b, const Handles& x) {
    return b.Mul(x[0], WithTensors(b, x, [](const Tensors& given) { return Square(given[0]); }));
  };
  EXPECT_CLOSE(Grad([&](const Tensor& x) { return WithBuilder({x}, cubed)[0]; })(2.0), 12);

  const auto model = Computation::FromText(
                         "ENTRY e { p = (f32[], f32[]) parameter(0)\n a = f32[] get-tuple-element(p), index=0\n"
                         "b = f32[] get-tuple-element(p), index=1\n ROOT c = f32[] divide(a, b) }")
                         .ConsumeValueOrDie();
  EXPECT_CLOSE(Grad([&](const Tensor& x) { return Call(*model, {1, x})[0]; })(2.0), -0.25);
  EXPECT_FAILED(Call(*model, {Ones({}, F64), 1})[0].status(), "takes (f32[], f32[])");
}

TEST(TensorTransforms, WhatAMemberSkipsDoesNotSpoilASharedGradient) {
  const auto branching = [](const Tensor& w, const Tensor& xs) {
    return Sum(Vmap([&](const Tensor& x) {
      return If(
          x > 0, [&] { return w * Log(x); }, [&] { return w * x; });
    })(xs));
  };
  EXPECT_CLOSE(Grad(branching)(2.0, Tensor{-1.0, 2.0}), std::log(2) - 1);
  EXPECT_CLOSE(Grad(branching)(2.0, Tensor{-1.0, -2.0}), -3);
  const auto looping = [](const Tensor& w) {
    const auto step = [&](const Tensor& y) { return w * Log(y); };
    return Sum(Vmap([&](const Tensor& x) {
      return While(
          x, [](const Tensor& y) { return y > 1; }, step, 5);
    })(Tensor{-1.0, 2.0}));
  };
  EXPECT_CLOSE(Grad(looping)(1.0), std::log(2));
}

TEST(TensorTransforms, OnlyALinearRuleServesTheOtherMode) {
  const auto same = [](const Tensor& x) { return x; };
  const auto forgets = WithJvp(same, [](const Tensor& x, const Tensor&, const Tensor&) { return 2 * x; });
  EXPECT_FAILED(Grad(forgets)(3.0).status(), "not linear");
  const auto adds = WithJvp(same, [](const Tensor& x, const Tensor&, const Tensor& t) { return x + t; });
  EXPECT_FAILED(Grad(adds)(3.0).status(), "not linear");
  const auto sums = WithJvp(same, [](const Tensor& x, const Tensor&, const Tensor& t) { return Sum(x) + t; });
  EXPECT_FAILED(Grad([&](const Tensor& x) { return Sum(sums(x)); })(Tensor{1.0, 2.0}).status(), "not linear");
  const auto idles = WithJvp(same, [](const Tensor& x, const Tensor&, const Tensor& t) { return 2 * t - 0 * x / x; });
  EXPECT_CLOSE(Grad(idles)(3.0), 2);
  const auto clips = WithVjp(same, [](const Tensor&, const Tensor&, const Tensor& c) { return Clip(c, -1, 1); });
  EXPECT_CLOSE(Grad([&](const Tensor& x) { return 5 * clips(x); })(3.0), 1);
  EXPECT_FAILED(Jvp(clips, 3.0, 5.0).second.status(), "not linear");
}

TEST(TensorTransforms, ASpelledOutSigmoidHasNoNanInItsTail) {
  EXPECT_CLOSE(Grad([](const Tensor& x) { return Sum(1 / (1 + Exp(-x))); })(Tensor{-1000.0, 0.0, 1000.0}),
               {0.0, 0.25, 0.0});
}

TEST(TensorTransforms, FloatsMadeFromBits) {
  const auto masked = [](int64 kept, int64 set, int64 added) {
    return Grad([=](const Tensor& x) {
      return WithBuilder({x}, [&](ComputationBuilder& b, const std::vector<ComputationDataHandle>& h) {
        auto bits = b.Or(b.And(b.BitcastConvertType(h[0], S64), b.ConstantR0(kept)), b.ConstantR0(set));
        return b.BitcastConvertType(added != 0 ? b.Add(bits, b.ConstantR0(added)) : bits, F64);
      })[0];
    })(12.0);
  };
  constexpr int64 kMantissa = (int64{1} << 52) - 1;
  EXPECT_CLOSE(masked(kMantissa, int64{1022} << 52, 0), 1.0 / 16);  // frexp
  EXPECT_CLOSE(masked(~int64{0xFFFF}, 0, 1), 0);                    // a step function
  EXPECT_TENSOR(IsNan(masked(-1, 0, 12345)), "pred[] true");
  const auto halves = [](ComputationBuilder& b, const std::vector<ComputationDataHandle>& h) {
    return b.BitcastConvertType(h[0], F32);
  };
  EXPECT_FAILED(Grad([&](const Tensor& x) { return Sum(WithBuilder({x}, halves)[0]); })(1.0).status(), "from the bits");
}

TEST(TensorTransforms, AnErrorStandsForEachOfTheBuildersResults) {
  const auto both = [](ComputationBuilder& b, const std::vector<ComputationDataHandle>& x) { return b.Tuple(x); };
  EXPECT_CLOSE(WithBuilder<2>({1.0, 2.0}, both)[1], 2);
  EXPECT_FALSE(WithBuilder<2>({1.0, Zeros({-1})}, both)[1].ok());
  EXPECT_FAILED(WithBuilder({1.0, 2.0}, both)[0].status(), "call WithBuilder<2>");
}

}  // namespace
}  // namespace ingot
