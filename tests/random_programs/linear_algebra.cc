// Contractions, transforms, factorizations and random bits.
#include <cmath>

#include "random_programs/generator.h"

namespace ingot::testing {
namespace {

// Bounds the multiplications in a contraction, for the interpreter's sake.
constexpr int64 kWorkPerElement = 60;

}  // namespace

PrimitiveType Generator::ResultType(PrimitiveType operands) {
  if (random_.Percent(80) || operands == PRED) return operands;
  return IsComplex(operands) ? C128
         : IsFloat(operands) ? random_.OneOf({F32, F32, F64, BF16})
                             : random_.OneOf({S32, S32, S64});
}

Expr Generator::Contraction(Op op, Expr lhs, Expr rhs, const ir::Attributes& attributes) {
  if (!CanSum(lhs->type())) return lhs;
  if (Rounds(lhs->type())) return Witness(Emit(op, {lhs, rhs}, attributes));
  const Expr product = Emit(op, {Tame(lhs), Tame(rhs)}, attributes);
  // The sign of a sum that is zero depends on where it starts. Adding zero removes that.
  return InTypeSet(product->type(), ir::kInexacts) ? product + 0 : product;
}

Expr Generator::Dot() {
  Expr known = Any(ir::kAnyType, random_.Percent(70) ? 2 : 1);
  const Dims roles = random_.Percent(50) ? random_.Permutation(known->rank()) : Sequence(known->rank());
  const int64 contracted = random_.OneOf<int64>({1, 1, 1, 1, 1, 1, 0, std::min<int64>(known->rank(), 2)});
  const int64 batched = random_.Percent(35) ? random_.Between(0, known->rank() - contracted) : 0;
  ir::DotSpec spec{.lhs_batch = {roles.begin(), roles.begin() + batched},
                   .lhs_contracting = {roles.end() - contracted, roles.end()},
                   .result_type = ResultType(known->type())};
  const Dims shared = Pick(known->dims(), Joined(spec.lhs_batch, spec.lhs_contracting));
  const auto size = std::max<int64>({known->size(), Product(shared), 1});  // an empty array may share long dimensions
  const int64 depth = std::max<int64>(Product(Pick(known->dims(), spec.lhs_contracting)), 1);
  const int64 rows = Product(Pick(known->dims(), Complement(known->rank(), spec.lhs_contracting)));
  const int64 room = std::min({kWorkPerElement * theme_.elements / size, 2 * theme_.elements / std::max<int64>(rows, 1),
                               2 * theme_.elements / depth});
  const Dims dims = Joined(shared, AnyDims(random_.OneOf({0, 1, 1, 1, 1, 2}), std::max<int64>(room, 1)));
  const Dims order = random_.Percent(50) ? random_.Permutation(std::ssize(dims)) : Sequence(std::ssize(dims));
  spec.rhs_batch = Pick(InversePermutation(order), Sequence(batched));
  spec.rhs_contracting = Pick(InversePermutation(order), Sequence(contracted, batched));
  Expr other = Shaped(known->type(), Pick(dims, order));
  if (random_.Percent(35)) {
    std::swap(known, other);
    std::swap(spec.lhs_batch, spec.rhs_batch);
    std::swap(spec.lhs_contracting, spec.rhs_contracting);
  }
  if (random_.Percent(10))
    spec.permutation = random_.Permutation(known->rank() + other->rank() - batched - 2 * contracted);
  return Contraction(Op::kDot, known, other, spec);
}

Expr Generator::Convolution() {
  const int64 rank = random_.OneOf({2, 3, 3, 4, 4, 4, 4, 5});
  Expr input = Any();
  if (input->rank() < 3 || input->rank() > 5) input = Shaped(input->type(), AnyDims(rank, theme_.elements));
  const Dims channels_last = Joined({0, input->rank() - 1}, Sequence(input->rank() - 2, 1));
  const auto any_order = [&] {
    return random_.OneOf({channels_last, channels_last, Sequence(input->rank()), random_.Permutation(input->rank())});
  };
  ir::ConvolutionSpec spec{.input = any_order(), .kernel = any_order(), .result_type = ResultType(input->type())};
  spec.output = random_.Percent(80) ? spec.input : any_order();
  const Dims sizes = Pick(input->dims(), spec.input);
  spec.window = AnyWindow({sizes.begin() + 2, sizes.end()}, true);

  const bool by_batch = random_.Percent(15);
  const int64 divided = sizes[by_batch ? 0 : 1];
  int64 groups = random_.Percent(60) ? 1 : random_.OneOf<int64>({2, 3, 4, divided});
  if (groups == 0 || divided % groups != 0 || groups > 200) groups = 1;
  (by_batch ? spec.batch_groups : spec.feature_groups) = groups;
  const int64 room = std::min(kWorkPerElement / 4 * groups, 2 * std::max<int64>(sizes[1], 1)) * theme_.elements /
                     std::max<int64>(input->size(), 1);
  Dims kernel = {groups * AnySize(std::min<int64>(room / groups, 80)), sizes[1] / spec.feature_groups};
  for (ir::WindowDimension& dimension : spec.window) {
    dimension.reversed = random_.Percent(10);
    kernel.push_back(dimension.size);
  }
  return Contraction(Op::kConvolution, input, Shaped(input->type(), Pick(kernel, InversePermutation(spec.kernel))),
                     spec);
}

// Two convolutions with their features second, and anything between them, whose layouts are then chosen together.
Expr Generator::Network() {
  const auto layer = [&](Expr x) {
    const Dims order = Sequence(x->rank());
    const ir::ConvolutionSpec spec{order, order, order,    AnyWindow({x->dims().begin() + 2, x->dims().end()}, true),
                                   1,     1,     x->type()};
    Dims kernel = {random_.Between(2, 12), x->dims()[1]};
    for (const ir::WindowDimension& dimension : spec.window) kernel.push_back(dimension.size);
    return Contraction(Op::kConvolution, x, Shaped(x->type(), kernel), spec);
  };
  Offer(layer(Shaped(AnyType(), AnyDims(random_.Between(3, 4), std::min<int64>(theme_.elements, 1000)))));
  Grow(random_.Between(1, 3));
  const Expr x = Any(ir::kAnyType, 3);
  return x->rank() <= 5 && x->size() <= 5000 ? layer(x) : x;
}

// A masked product with a short sum, which may be streamed. All its arithmetic is exact.
Expr Generator::LargeMatrix() {
  const PrimitiveType type = random_.OneOf({F32, F32, F32, F64, S32});
  const Dims dims = {random_.OneOf({1, 1, 2}), random_.Between(256, 400), random_.Between(256, 400)};
  const auto operand = [&](int64 side, int64 width) {
    const Dims own = {dims[0], dims[side], width};
    const Expr x = Input(type, own, Flavor::kTame);
    if (type == S32 || random_.Percent(85)) return x;
    // What a mask hides may still spoil a sum.
    return Where(Equal(x.With(builder_.Positions(S32, own)), random_.Below(Product(own))),
                 random_.OneOf({NAN, INFINITY}), x);
  };
  const int64 depth = random_.Between(1, 5);
  Expr x = Emit(Op::kDot, {operand(1, depth), operand(2, depth)}, ir::DotSpec{{0}, {0}, {2}, {2}, type});
  const auto iota = [&](int64 side) { return x.With(builder_.Iota(S32, dims, side)); };
  const auto edge = [&] {
    const Expr distance = iota(1) * random_.OneOf({1, 1, 1, -1, 2}) - iota(2);
    return Compare(static_cast<ir::Direction>(random_.Below(6)),
                   random_.Percent(20) ? Apply(Op::kAbs, distance) : distance, random_.Between(-100, 100));
  };
  const Expr mask = random_.Percent(60) ? edge() : edge() & (random_.Percent(70) ? edge() : Shaped(PRED, dims));
  if (random_.Percent(50)) {
    const Expr top = x.With(builder_.Reduce(Op::kMax, Where(mask, x, -5000), Scalar(type, -9000), {2}));
    x = Max(x - Broadcast(top, dims, {0, 1}), -3);
    x = Min(x, 3);
  }
  x = random_.Percent(50) ? Where(mask, x, 0) : x * Convert(mask, type);
  Exprs sums;
  for (int64 count = random_.Between(1, 3); count > 0; --count) {
    const int64 side = random_.Between(1, 2);
    const Dims summed = random_.OneOf<Dims>({{side}, {side}, {0, side}, {1, 2}});
    sums.push_back((random_.Percent(50) ? x.With(builder_.Reduce(Op::kAdd, x, Scalar(type, 1), summed))
                                        : Emit(Op::kDot, {x, operand(side, random_.Between(1, 5))},
                                               ir::DotSpec{{0}, {0}, {side}, {1}, type})) +
                   0);
  }
  return Emit(Op::kTuple, sums);
}

Expr Generator::Fft() {
  Dims dims = AnyDims(random_.Between(1, 3), std::min<int64>(theme_.elements, 1000));
  const ir::FftSpec spec{static_cast<ir::FftKind>(random_.Below(4)),
                         {dims.end() - random_.Between(1, std::ssize(dims)), dims.end()}};
  if (spec.kind == ir::FftKind::kRealInverse && dims.back() > 0) dims.back() = dims.back() / 2 + 1;
  const PrimitiveType type = random_.OneOf({C64, C64, C128});
  return Witness(
      Emit(Op::kFft, {Input(spec.kind == ir::FftKind::kRealForward ? RealTypeOf(type) : type, dims, Flavor::kModerate)},
           spec));
}

Expr Generator::Triangular() {
  const PrimitiveType type = random_.OneOf({F32, F32, F64, C64, C128, BF16});
  const int64 n = AnySize(theme_.elements > 200 ? 70 : 12);
  const Dims batch = AnyDims(random_.Between(0, 2), 3);
  const Dims dims = Joined(batch, {n, n});
  const auto iota = [&](int64 dimension) {
    return Expr(builder_, builder_.Iota(S32, dims, std::ssize(batch) + dimension));
  };
  // Diagonally dominant, and so well conditioned.
  const Expr noise = Input(type, dims, Flavor::kModerate) * std::ldexp(1.0, -static_cast<int>(std::log2(n + 1)) - 5);
  const Expr a = Witness(noise) + Convert(Equal(iota(0), iota(1)), type);
  const ir::MatrixSpec spec{random_.Percent(50), random_.Percent(50), random_.Percent(30),
                            static_cast<ir::Transposition>(random_.Below(3))};
  if (random_.Percent(40)) return Witness(Emit(Op::kCholesky, {a}, ir::MatrixSpec{spec.lower}));
  const int64 others = AnySize(40);
  const Expr b = Input(type, Joined(batch, spec.left_side ? Dims{n, others} : Dims{others, n}), Flavor::kModerate);
  return Witness(Emit(Op::kTriangularSolve, {a, b}, spec));
}

Expr Generator::RngBits() {
  const auto algorithm = static_cast<ir::RngAlgorithm>(random_.Below(3));
  const Expr state = Input(U64, {algorithm == ir::RngAlgorithm::kThreeFry ? 2 : random_.Between(2, 3)}, Flavor::kWild);
  return Emit(Op::kRngBits, {state},
              ir::RngBitsSpec{algorithm, ArrayShape(random_.OneOf({U32, U32, U64, U8, S16}), AnyDims())});
}

}  // namespace ingot::testing
