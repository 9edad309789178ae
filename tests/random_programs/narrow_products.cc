// Products of narrow integers at their extremes, and of weights that are unpacked and scaled. All sums are exact.
#include "random_programs/generator.h"

namespace ingot::testing {

// Bytes or s16, less a zero point for the whole array or for each position along `kept`.
Expr Generator::NarrowIntegers(PrimitiveType wide, const Dims& dims, const Dims& kept) {
  const PrimitiveType type = random_.OneOf({S8, S8, S8, U8, U8, S4, U4, S16});
  Expr x = Input(type, dims, Flavor::kWild);
  // Sums of random signs stay far from any limit.
  if (random_.Percent(30)) {
    const int64 bits = InfoOf(type).bits;
    const double extreme = !IsSigned(type)       ? (1 << bits) - 1
                           : random_.Percent(70) ? -(1 << (bits - 1))
                                                 : (1 << (bits - 1)) - 1;
    x = Where(Equal(x, 3), x, extreme);
  }
  x = Convert(x, wide);
  if (random_.Percent(50)) return x;
  if (random_.Percent(40)) return x - random_.Between(-8, 127);
  const Dims varying = random_.Percent(40) ? Dims() : random_.Percent(90) ? kept : Dims{0};
  const Expr zero = Convert(Input(random_.Percent(85) ? type : wide, Pick(dims, varying), Flavor::kWild), wide);
  return Apply(random_.Percent(80) ? Op::kSub : Op::kAdd, x, Broadcast(zero, dims, varying));
}

// A matrix of small whole numbers times powers of two, whose rows are made from groups of codes.
Expr Generator::NarrowWeights(PrimitiveType wide, int64 rows, int64 groups, int64 group) {
  const Dims dims = {rows, groups, group};
  const auto packed = [&](PrimitiveType type, int64 codes) {
    return Input(type, {rows, groups, group / codes}, Flavor::kWild);
  };
  const int64 form = random_.Below(group % 8 == 0 ? 7 : 3);
  Expr x;
  if (form <= 2) {
    const PrimitiveType type = random_.OneOf({S8, U8, S4, U4, BF16, F16, F8E4M3FN, F8E5M2, F4E2M1FN});
    x = Input(type, dims, IsFloat(type) ? Flavor::kTame : Flavor::kWild);
  } else if (form == 3) {
    const Expr words = Broadcast(packed(S32, 8), {rows, groups, group / 8, 8}, {0, 1, 2});
    x = Reshape((words >> (words.With(builder_.Iota(S32, words->dims(), 3)) * 4)) & 15, dims);
  } else {
    const Expr bytes = packed(random_.OneOf({U8, S8}), 2);
    const Exprs halves =
        IsSigned(bytes->type()) && random_.Percent(70)
            ? Exprs{Apply(Op::kShiftRightArithmetic, bytes << 4, 4), Apply(Op::kShiftRightArithmetic, bytes, 4)}
            : Exprs{bytes & 15, bytes >> 4};
    x = form == 4 ? Reshape(Stack(halves, 3), dims) : Emit(Op::kConcatenate, halves, int64{2});
    if (random_.Percent(50)) x = Convert(x, S8) - 8;
    if (random_.Percent(15)) {
      const ir::IndexingSpec lookup{.collapsed_dims = {0}, .index_map = {0}, .index_vector_dim = 3, .slice_sizes = {1}};
      x = Emit(Op::kGather, {Input(wide, {16}, Flavor::kTame), Convert(x, S32)}, lookup);
    }
  }
  x = Convert(x, wide);
  const Dims varying = random_.Percent(70) ? Dims{0, 1} : Dims{0};
  const auto factor = [&] { return Convert(Input(F16, Pick(dims, varying), Flavor::kTame), wide); };
  if (random_.Percent(25)) x = x - Broadcast(factor(), dims, varying);
  if (random_.Percent(80)) x = x * Broadcast(factor(), dims, varying);
  return Reshape(x, {rows, groups * group});
}

Expr Generator::NarrowProduct() {
  const int64 rows = random_.Percent(60) ? random_.Between(1, 9) : random_.Between(10, 70);
  const int64 columns = random_.Percent(50) ? 16 * random_.Between(1, 6) : random_.Between(1, 100);
  const int64 group = random_.Percent(80) ? random_.OneOf({16, 32, 32, 64, 128}) : random_.Between(1, 40);
  const int64 groups = random_.Between(1, random_.Percent(90) || rows * columns > 500 ? 6 : 6500 / group);
  const bool are_integers = random_.Percent(50);
  const PrimitiveType wide = are_integers ? random_.OneOf({S32, S32, S16}) : random_.OneOf({F32, F32, BF16});
  const PrimitiveType result = are_integers ? random_.OneOf({S32, S32, S32, U32, S16, S64}) : F32;
  if (are_integers && random_.Percent(30)) {
    const int64 features = random_.OneOf<int64>({3, 4, 16, random_.Between(1, 40)});
    const Dims sizes = {random_.Between(1, 2), random_.Between(3, 12), random_.Between(3, 12), features};
    const ir::ConvolutionSpec spec{{0, 3, 1, 2},
                                   random_.OneOf<Dims>({{3, 2, 0, 1}, {0, 3, 1, 2}, {0, 1, 2, 3}}),
                                   {0, 3, 1, 2},
                                   AnyWindow({sizes[1], sizes[2]}, true),
                                   1,
                                   1,
                                   result};
    const Dims kernel =
        Pick(Dims{columns, features, spec.window[0].size, spec.window[1].size}, InversePermutation(spec.kernel));
    return Emit(Op::kConvolution, {NarrowIntegers(wide, sizes, {0}), NarrowIntegers(wide, kernel, {spec.kernel[0]})},
                spec);
  }

  // Each operand runs along the sum, or across it.
  const std::array<int64, 2> summed = {random_.Percent(85) ? 1 : 0, random_.Percent(60) ? 1 : 0};
  const auto dims_of = [&](int side, int64 kept) {
    return summed[side] == 1 ? Dims{kept, groups * group} : Dims{groups * group, kept};
  };
  Exprs x;
  if (are_integers) {
    x = {NarrowIntegers(wide, dims_of(0, rows), {1 - summed[0]}),
         NarrowIntegers(wide, dims_of(1, columns), {1 - summed[1]})};
  } else {
    x = {Input(wide, dims_of(0, rows), Flavor::kTame), NarrowWeights(wide, columns, groups, group)};
  }
  ir::DotSpec spec{.lhs_contracting = {summed[0]},
                   .rhs_contracting = {are_integers ? summed[1] : 1},
                   .result_type = result,
                   .allows_tf32 = true};
  if (!are_integers && summed[1] == 0) {
    x[0] = Input(wide, {rows, columns}, Flavor::kTame);
    spec.lhs_contracting = {1};
    spec.rhs_contracting = {0};
  }
  if (random_.Percent(20)) {
    std::swap(x[0], x[1]);
    std::swap(spec.lhs_contracting, spec.rhs_contracting);
  }
  const Expr product = Emit(Op::kDot, x, spec);
  return are_integers ? product : product + 0;
}

}  // namespace ingot::testing
