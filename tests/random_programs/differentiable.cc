#include "random_programs/differentiable.h"

#include "ops/compositions.h"
#include "ops/factorizations.h"
#include "ops/indexing.h"
#include "support/random_data.h"
#include "transforms/graphs.h"

namespace ingot::testing {
namespace {

using ir::Op;
using ops::Expr;
using ops::Exprs;

// Each method makes an array from earlier ones. Any of those can be given any dimensions, so every op always fits.
class SmoothGenerator {
 public:
  SmoothGenerator(Random& random, Exprs pool, int depth)
      : random_(random), builder_(*pool[0].builder), pool_(std::move(pool)), depth_(depth) {}

  Exprs Results(const std::vector<Shape>& shapes) {
    Exprs results;
    for (const Shape& shape : shapes) results.push_back(Fitted(Grown(), shape.dimensions()));
    return results;
  }

  Expr Grown() {
    using Method = Expr (SmoothGenerator::*)();
    using G = SmoothGenerator;
    for (int64 steps = random_.Between(1, 3); steps > 0; --steps) {
      std::vector<Method> methods = {&G::Unary,      &G::Binary,    &G::Moved,    &G::Indexed,     &G::Reduced,
                                     &G::Contracted, &G::Convolved, &G::Factored, &G::Transformed, &G::Normalized};
      if (depth_ < 2) methods = Joined(methods, {&G::Looped, &G::Branched, &G::Marked});
      Expr x = (this->*random_.OneOf(methods))();
      if (IsComplex(x->type())) x = Apply(Op::kReal, x) + 0.5 * Apply(Op::kImag, x);
      if (x->size() > 0) pool_.push_back(Apply(Op::kAsinh, x));
    }
    return pool_.back();
  }

 private:
  Dims AnyDims(int64 rank) {
    Dims dims;
    while (std::ssize(dims) < rank) dims.push_back(random_.Between(1, rank > 2 ? 3 : 5));
    return dims;
  }
  Expr Constant(const Dims& dims) {
    return {builder_, builder_.Constant(RandomLiteral(random_, ArrayShape(F64, dims), Flavor::kModerate))};
  }
  // The offsets keep elements apart, which would otherwise tie.
  Expr Fitted(Expr x, const Dims& dims) {
    const int64 size = Product(dims);
    const Expr flat = ops::Tile(Reshape(x, {x->size()}), 0, CeilDiv(size, x->size()));
    return Reshape(Slice(flat, 0, 0, size), dims) + 0.25 * Constant(dims);
  }
  Expr Any(const Dims& dims) { return Fitted(random_.Percent(60) ? pool_.back() : random_.OneOf(pool_), dims); }
  Expr Any() { return Any(AnyDims(random_.Between(1, 3))); }
  Expr AnyNumbers(const Dims& dims, bool is_complex) {
    return is_complex ? Apply(Op::kComplex, Any(dims), Any(dims)) : Any(dims);
  }
  // Some are out of range.
  Expr Indices(const Dims& dims, int64 size) {
    Literal values(ArrayShape(S32, dims));
    for (int32& value : values.data<int32>()) value = static_cast<int32>(random_.Between(-1, size));
    return Apply(Op::kBarrier, Expr(builder_, builder_.Constant(values)));
  }
  Expr Emit(Op op, const Exprs& operands, ir::Attributes attributes = {}, std::vector<ir::GraphPtr> regions = {}) {
    return {builder_, builder_.Emit(op, ops::ValuesOf(operands), std::move(attributes), std::move(regions))};
  }

  Expr Unary() {
    if (random_.Percent(25)) {
      const Expr z = AnyNumbers(AnyDims(2), true);
      return Apply(random_.OneOf({Op::kAbs, Op::kSign, Op::kSqrt, Op::kRsqrt, Op::kExp, Op::kLog, Op::kTanh, Op::kSin,
                                  Op::kAsin, Op::kAcos, Op::kAtan, Op::kAsinh, Op::kAcosh, Op::kAtanh}),
                   z);
    }
    const Expr x = Any();
    switch (random_.Below(3)) {
      case 0:
        return Apply(random_.OneOf({Op::kAsin, Op::kAcos, Op::kAtanh, Op::kErfInv, Op::kTan}),
                     0.9 * Apply(Op::kTanh, x));
      case 1:
        return Apply(random_.OneOf({Op::kSqrt, Op::kRsqrt, Op::kCbrt, Op::kLog, Op::kLog1p, Op::kAcosh, Op::kLgamma,
                                    Op::kDigamma}),
                     x * x + 1.25);
      default:
        return Apply(random_.OneOf({Op::kAbs, Op::kNeg, Op::kFloor, Op::kExp, Op::kExpm1, Op::kLogistic, Op::kSin,
                                    Op::kCos, Op::kAtan, Op::kSinh, Op::kCosh, Op::kErf, Op::kErfc, Op::kBesselI1e}),
                     x);
    }
  }

  Expr Binary() {
    const Expr a = Any();
    const Expr b = Any(a->dims());
    switch (random_.Below(6)) {
      case 0: return Apply(random_.OneOf({Op::kDiv, Op::kRem, Op::kAtan2}), a, b * b + 0.5);
      case 1: return Apply(Op::kPow, a * a + 0.5, b);
      case 2: return Apply(random_.OneOf({Op::kZeta, Op::kPolygamma}), 2, a * a + 1);
      case 3: return Where(Less(a, b), Emit(Op::kFma, {a, b, Any(a->dims())}), a * a);
      default: return Apply(random_.OneOf({Op::kSub, Op::kMul, Op::kMax, Op::kMin}), a, b);
    }
  }

  Expr Moved() {
    const Expr x = Any();
    const int64 axis = random_.Below(x->rank());
    const int64 size = x->dims()[axis];
    switch (random_.Below(6)) {
      case 0: return Reversed(Transpose(x, random_.Permutation(x->rank())), random_.Subset(x->rank()));
      case 1: {
        const Dims order = random_.Permutation(x->rank() + 2);
        return Broadcast(ops::ExpandDims(x, {-1}), Pick(Joined(x->dims(), {2, 3}), InversePermutation(order)),
                         transforms::Sublist(order, 0, x->rank() + 1));
      }
      case 2: return ops::StridedSlice(x, axis, random_.Below(size), size, random_.Between(1, 3));
      case 3: {
        const int64 cut = random_.Below(size);
        return ops::Concatenate(
            {Slice(x, axis, cut, size), Any(x->dims()), Slice(x, axis, 0, cut), Slice(x, axis, 0, 1)}, axis);
      }
      case 4: {
        ir::PadSpec pad{Dims(x->rank()), Dims(x->rank()), Dims(x->rank())};
        pad.low[axis] = random_.Between(-1, 2);
        pad.high[axis] = random_.Between(pad.low[axis] < 0 ? 1 : -1, 2);
        pad.interior[axis] = random_.Below(3);
        return Emit(Op::kPad, {x, Any({})}, pad);
      }
      default: return random_.Percent(50) ? ops::Sorted(x, axis)[0] : ops::TopK(x, axis, random_.Between(1, size))[0];
    }
  }

  Expr Indexed() {
    const Expr x = Any();
    const int64 axis = random_.Below(x->rank());
    const int64 size = x->dims()[axis];
    Dims part = x->dims();
    part[axis] = random_.Between(1, size);
    const Expr start = Convert(Indices({}, size), S64);
    const std::optional<Op> op =
        random_.OneOf<std::optional<Op>>({std::nullopt, Op::kAdd, Op::kMul, Op::kMax, Op::kMin});
    const int64 count = random_.Between(1, x->rank());
    switch (random_.Below(6)) {
      case 0: return ops::DynamicSliceInDim(x, axis, start, part[axis]);
      case 1: return ops::DynamicUpdateInDim(x, axis, start, Any(part));
      case 2: return ops::Take(x, Indices(AnyDims(random_.Below(3)), size), axis);
      case 3: return ops::TakePoints(x, Indices({3, count}, size));
      case 4: return ops::PutAlongAxis(x, Indices(part, size), Any(part), axis, op);
      default: return ops::PutPoints(x, Indices({3, count}, 2), Any(Joined({3}, ops::DimsOf(x, count, x->rank()))), op);
    }
  }

  ir::WindowDimension AnyWindowDimension() {
    return {random_.Between(1, 3), random_.Between(1, 3),    random_.Below(2),
            random_.Below(3),      random_.OneOf({1, 1, 2}), random_.OneOf({1, 1, 2})};
  }

  Expr Reduced() {
    const Expr x = Any();
    const Op op = random_.OneOf({Op::kAdd, Op::kMul, Op::kMax, Op::kMin, Op::kSub});
    // The last is not associative, and so has no rule.
    const ir::GraphPtr combiner = ir::BinaryRegion(op, F64);
    const bool varies = random_.Percent(20) && op != Op::kMax && op != Op::kMin;
    const Expr init = varies ? Any({})
                             : Expr(builder_, builder_.Full(F64, {},
                                                            op == Op::kMax   ? -9
                                                            : op == Op::kMin ? 9
                                                            : op == Op::kMul ? 1
                                                                             : 0));
    ir::Window window;
    for (int64 d = 0; d < x->rank(); ++d)
      window.push_back(random_.Percent(60) ? AnyWindowDimension() : ir::WindowDimension());
    switch (random_.Below(4)) {
      case 0: return Emit(Op::kReduce, {x, init}, random_.Subset(x->rank()), {combiner});
      case 1:
        return Emit(Op::kScan, {x, init}, ir::ScanSpec{random_.Below(x->rank()), random_.Percent(50)}, {combiner});
      case 2:
        return Emit(Op::kReduceWindow, {x, Constant({})}, window,
                    {ir::BinaryRegion(random_.OneOf({Op::kAdd, Op::kMax, Op::kMin}), F64)});
      default: {
        for (ir::WindowDimension& each : window) each.dilation = each.base_dilation = 1;
        const Dims sources = Emit(Op::kReduceWindow, {x, init}, window, {combiner})->dims();
        if (Product(sources) == 0) return x;
        const ir::GraphPtr select =
            ops::RegionOf({F64, F64}, [](const Exprs& p) -> Exprs { return {AtMost(p[1], p[0])}; });
        return Emit(Op::kSelectAndScatter, {x, Any(sources), init}, window,
                    {select, ir::BinaryRegion(op == Op::kMul ? op : Op::kAdd, F64)});
      }
    }
  }

  Expr Contracted() {
    const bool is_complex = random_.Percent(20);
    const Dims batch = AnyDims(random_.Below(2));
    const Dims shared = Joined(batch, AnyDims(random_.Below(3)));
    Exprs operands;
    std::vector<Dims> batches;
    std::vector<Dims> contracted;
    for (int side = 0; side < 2; ++side) {
      const Dims dims = Joined(shared, AnyDims(random_.Below(3)));
      const Dims places = random_.Permutation(std::ssize(dims));
      operands.push_back(AnyNumbers(Pick(dims, InversePermutation(places)), is_complex));
      batches.push_back(transforms::Sublist(places, 0, batch.size()));
      contracted.push_back(transforms::Sublist(places, batch.size(), shared.size() - batch.size()));
    }
    ir::DotSpec spec{batches[0], batches[1], contracted[0], contracted[1], operands[0]->type()};
    if (random_.Percent(30)) spec.permutation = random_.Permutation(Emit(Op::kDot, operands, spec)->rank());
    return Emit(Op::kDot, operands, spec);
  }

  Expr Convolved() {
    const int64 rank = random_.Between(3, 4);
    ir::ConvolutionSpec spec{
        random_.Permutation(rank), random_.Permutation(rank), random_.Permutation(rank), {}, 1, 1, F64};
    (random_.Percent(70) ? spec.feature_groups : spec.batch_groups) = random_.Between(1, 2);
    const int64 features = random_.Between(1, 2);
    Dims input = {random_.Between(1, 2) * spec.batch_groups, features * spec.feature_groups};
    Dims kernel = {random_.Between(1, 2) * spec.batch_groups * spec.feature_groups, features};
    while (std::ssize(input) < rank) {
      ir::WindowDimension& window = spec.window.emplace_back(AnyWindowDimension());
      window.pad_low -= random_.Below(2);
      window.reversed = random_.Percent(30);
      input.push_back(random_.Between(2, 5));
      kernel.push_back(window.size);
    }
    return Emit(Op::kConvolution,
                {Any(Pick(input, InversePermutation(spec.input))), Any(Pick(kernel, InversePermutation(spec.kernel)))},
                spec);
  }

  // Results that are unique only up to a phase or an order are made into ones that are unique.
  Expr Factored() {
    const bool is_complex = random_.Percent(30);
    const Dims batch(random_.Below(2), 2);
    const int64 m = random_.Between(1, 5);
    const int64 n = random_.Between(1, 5);
    const auto matrix = [&](int64 rows, int64 columns) {
      return AnyNumbers(Joined(batch, {rows, columns}), is_complex);
    };
    const auto dominant = [&](int64 rows, int64 columns) {
      const Expr a = 0.25 * matrix(rows, columns);
      return a +
             Convert(Where(Equal(ops::RowNumbers(a), ops::ColumnNumbers(a)), 2 * ops::RowNumbers(a) + 4, 0), a->type());
    };
    const auto joined = [&](const Exprs& arrays) {
      Exprs flat;
      for (const Expr x : arrays) flat.push_back(Reshape(Convert(x, C128), {x->size()}));
      return ops::Concatenate(flat, 0);
    };
    const auto sizes = [](Expr x) { return x * ops::Conjugate(x); };
    const ir::MatrixSpec spec{.lower = random_.Percent(50),
                              .left_side = random_.Percent(50),
                              .unit_diagonal = random_.Percent(30),
                              .transposition = static_cast<ir::Transposition>(random_.Below(3))};
    switch (random_.Below(10)) {
      case 0: return ops::Factor(Op::kCholesky, {dominant(n, n)}, {.lower = spec.lower})[0];
      case 1:
        return ops::Factor(Op::kTriangularSolve, {dominant(n, n), spec.left_side ? matrix(n, m) : matrix(m, n)},
                           spec)[0];
      case 2: {
        const auto band = [&] { return 0.25 * AnyNumbers(Joined(batch, {m}), is_complex); };
        return ops::Factor(Op::kTridiagonalSolve, {band(), band() + 4, band(), matrix(m, n)})[0];
      }
      case 3: return ops::Factor(Op::kLu, {Reversed(dominant(m, n), {std::ssize(batch)})})[0];
      case 4: return joined(ops::ExplicitQr(dominant(m, n), random_.Percent(30), random_.Percent(30)));
      case 5: {
        const Exprs qr = ops::Factor(Op::kQr, {dominant(m, n)});
        return joined({qr[0], qr[1], ops::MultiplyByReflectors(qr[0], qr[1], matrix(m, 2), true, spec.lower)});
      }
      case 6: {
        const Exprs eigh = ops::Factor(Op::kEigh, {dominant(n, n)}, {.lower = spec.lower});
        return joined({eigh[0], sizes(eigh[1])});
      }
      case 7: {
        const Exprs svd = ops::Factor(Op::kSvd, {dominant(m, n)});
        return joined({svd[0], MatMul(svd[1], svd[2]), sizes(svd[1])});
      }
      case 8: {
        const Exprs eig = ops::Factor(Op::kEig, {dominant(n, n)});
        const Expr weights = ops::BroadcastTo(ops::ExpandDims(Apply(Op::kSqrt, eig[0]), {-2}), eig[1]->dims());
        return ops::Sum(weights * (sizes(eig[1]) + eig[2] * eig[2]), {-1});
      }
      default: return ops::Solve(dominant(n, n), matrix(n, m));
    }
  }

  Expr Transformed() {
    const auto kind = static_cast<ir::FftKind>(random_.Below(4));
    Dims dims = AnyDims(random_.Between(1, 3));
    const Dims lengths = transforms::After(dims, random_.Below(std::ssize(dims)));
    if (kind == ir::FftKind::kRealInverse) dims.back() = dims.back() / 2 + 1;
    return Emit(Op::kFft, {AnyNumbers(dims, kind != ir::FftKind::kRealForward)}, ir::FftSpec{kind, lengths});
  }

  // The maximum cancels out of some of these, but not of all.
  Expr Normalized() {
    const Expr x = Any(Dims(2, random_.Between(1, 4)));
    const auto spread = [&](Expr rows) { return Broadcast(rows, x->dims(), {random_.Percent(80) ? 0 : 1}); };
    const Expr largest = ops::Reduce(Op::kMax, x, {1});
    const Expr weights = Apply(Op::kExp, x - spread(largest));
    const Expr total = ops::Sum(weights, {random_.Percent(80) ? 1 : 0});
    return random_.OneOf(
        {weights / spread(total), Apply(Op::kLog, total) + largest, Apply(Op::kLog, total) - largest, weights});
  }

  ir::GraphPtr Function(const Exprs& operands, const std::vector<Shape>& results) {
    return transforms::MakeGraph("function", {}, transforms::ShapesOf(operands), [&](ir::Builder&, const Exprs& given) {
      return SmoothGenerator(random_, given, depth_ + 1).Results(results);
    });
  }

  Expr Looped() {
    const int64 steps = random_.Below(5);
    const Exprs own = {Any(), Any()};
    const Expr rows = Any({std::max<int64>(steps, 1), 2});
    const ir::GraphPtr function =
        Function({own[0], own[1], Any({2}), own[0]}, {own[0]->shape, own[1]->shape, ArrayShape(F64, {2})});
    const bool repeats_rows = random_.Percent(30);
    const ops::LoopBody body = [&](Expr i, const Exprs& state, const Exprs& fixed) {
      const Expr row = repeats_rows ? i / 2 : i;
      Exprs next =
          transforms::Inlined(*i.builder, *function, {state[0], state[1], ops::PartAt(fixed[0], 0, row), fixed[1]});
      next[2] = ops::WithPartAt(state[2], 0, row, next[2]);
      return next;
    };
    const ops::LoopTest goes_on = [](Expr, const Exprs& state, const Exprs&) {
      return Less(ops::Mean(state[0], Sequence(state[0]->rank())), 0.5);
    };
    const Exprs last = ops::RepeatWhile(builder_, steps, Joined(own, {Any(rows->dims())}), {rows, Any(own[0]->dims())},
                                        random_.Percent(30) ? goes_on : ops::LoopTest(), body);
    return Fitted(random_.OneOf(last), {4}) * Fitted(random_.OneOf(last), {4});
  }

  Expr Branched() {
    const Exprs operands = {Any(), Any()};
    const bool is_binary = random_.Percent(50);
    std::vector<ir::GraphPtr> branches(is_binary ? 2 : 3);
    for (ir::GraphPtr& branch : branches) branch = Function(operands, {operands[0]->shape});
    const Expr selector = is_binary ? Less(Any({}), 0) : Convert(2 * Any({}) + 1, S32);
    return Emit(Op::kConditional, Joined({selector}, operands), {}, branches);
  }

  // A custom rule here is the true derivative, so that it can be checked.
  Expr Marked() {
    const Exprs x = {Any()};
    const ir::GraphPtr callee = Function(x, {x[0]->shape});
    const auto kind = random_.OneOf(
        {ir::DerivativeKind::kRecomputed, ir::DerivativeKind::kForwardRule, ir::DerivativeKind::kReverseRule});
    if (kind == ir::DerivativeKind::kRecomputed) return transforms::Called(builder_, callee, x, {kind})[0];
    const ir::GraphPtr derivative = kind == ir::DerivativeKind::kForwardRule
                                        ? transforms::JvpGraph(callee, {true}, {true})
                                        : transforms::VjpGraph(callee, {true}, {true});
    const ir::GraphPtr rule = transforms::MakeGraph(
        "rule", {}, std::vector(3, x[0]->shape), [&](ir::Builder& builder, const Exprs& given) -> Exprs {
          return {transforms::Inlined(builder, *derivative, {given[0], given[2]})[1]};
        });
    return transforms::Called(builder_, callee, x, {kind, rule, 1})[0];
  }

  Random& random_;
  ir::Builder& builder_;
  Exprs pool_;
  int depth_;
};

}  // namespace

Program GenerateDifferentiable(uint64 seed) {
  Random random(seed);
  Program program;
  std::vector<Shape> shapes;
  for (int64 count = random.Between(1, 3); count > 0; --count) {
    shapes.push_back(ArrayShape(F64, Dims(random.Below(3), random.Between(1, 4))));
    Literal& argument = program.arguments.emplace_back(shapes.back());
    for (double& value : argument.data<double>()) value = 2 * random.Fraction() - 1;
  }
  program.graph = transforms::MakeGraph("random", {}, shapes, [&](ir::Builder&, const Exprs& parameters) -> Exprs {
    SmoothGenerator generator(random, parameters, 0);
    return {generator.Grown(), generator.Grown()};
  });
  return program;
}

}  // namespace ingot::testing
