// The transposes of the linear ops, other than products.
#include <utility>

#include "base/error.h"
#include "ops/decompositions.h"
#include "ops/factorizations.h"
#include "ops/indexing.h"
#include "transforms/rules.h"

namespace ingot::transforms {
namespace {

Expr ZerosLike(Value like, Builder& builder) { return {builder, builder.Zeros(like->shape)}; }

Expr Unsliced(const ir::Node& slice, Expr c) {
  const auto& spec = slice.Get<ir::SliceSpec>();
  ir::PadSpec pad{spec.starts, slice.operands[0]->dims(), spec.strides};
  for (int64 d = 0; d < slice.rank(); ++d) {
    pad.high[d] -= spec.starts[d] + (slice.dims()[d] - 1) * spec.strides[d] + 1;
    pad.interior[d] = slice.dims()[d] > 1 ? spec.strides[d] - 1 : 0;
  }
  return c.With(c.builder->Emit(Op::kPad, {c, c.builder->Full(c->type(), {}, 0)}, pad));
}

// The one dimension of which a slice takes a contiguous part, while it takes all of the others; or -1.
int64 CutDimension(const ir::Node& slice) {
  Dims cut = Sequence(slice.rank());
  std::erase_if(cut, [&](int64 d) { return slice.dims()[d] == slice.operands[0]->dims()[d]; });
  return cut.size() == 1 && slice.Get<ir::SliceSpec>().strides[cut[0]] == 1 ? cut[0] : -1;
}

Expr Unbroadcast(const ir::Node& node, Expr c) {
  const Value x = node.operands[0];
  Dims kept = node.Get<ir::BroadcastSpec>().mapping;
  for (int64 d = x->rank() - 1; d >= 0; --d) {
    if (x->dims()[d] != node.dims()[kept[d]]) kept.erase(kept.begin() + d);
  }
  const Dims summed = Complement(node.rank(), kept);
  Dims order;
  for (const int64 d : kept) order.push_back(std::ranges::count_if(kept, [&](int64 other) { return other < d; }));
  return Reshape(Transpose(summed.empty() ? c : ops::Sum(c, summed), order), x->dims());
}

Expr Unpadded(const ir::Node& node, Expr c) {
  const auto& pad = node.Get<ir::PadSpec>();
  ir::PadSpec crop{pad.low, pad.high, Dims(node.rank())};
  ir::SliceSpec spaced{Dims(node.rank()), {}, pad.interior};
  for (int64 d = 0; d < node.rank(); ++d) {
    crop.low[d] = std::max<int64>(-pad.low[d], 0);
    crop.high[d] = std::max<int64>(-pad.high[d], 0);
    spaced.starts[d] = std::max<int64>(pad.low[d], 0);
    spaced.limits.push_back(node.dims()[d] + crop.low[d] + crop.high[d] - std::max<int64>(pad.high[d], 0));
    ++spaced.strides[d];
  }
  return c.With(c.builder->Emit(Op::kSlice, {ops::Pad(c, 0, crop.low, crop.high)}, spaced));
}

Expr PaddingCotangent(const ir::Node& node, Expr c) {
  Builder& builder = *c.builder;
  const Values flags = {builder.Full(PRED, node.operands[0]->dims(), 0), builder.Full(PRED, {}, 1)};
  return ops::Sum(Where(c.With(builder.Emit(Op::kPad, flags, node.attributes)), c, 0), Sequence(node.rank()));
}

// `sum` with `c` added where the gather read. A gather clamps its indices, but a scatter would drop them.
Expr Ungathered(const ir::Node& node, Expr c, Expr sum) {
  auto spec = node.Get<ir::IndexingSpec>();
  Expr indices = c.With(node.operands[1]);
  const auto clamped = [&](Expr part, size_t i) {
    return ClampedIndex(part, sum->dims()[spec.index_map[i]] - spec.slice_sizes[spec.index_map[i]]);
  };
  if (spec.index_map.size() == 1) {
    indices = clamped(indices, 0);
  } else if (!spec.index_map.empty()) {
    Exprs parts = ops::SplitEvenly(indices, spec.index_vector_dim, std::ssize(spec.index_map));
    for (size_t i = 0; i < parts.size(); ++i) parts[i] = ops::Convert(clamped(parts[i], i), S64);
    indices = ops::Concatenate(parts, spec.index_vector_dim);
  }
  spec.slice_sizes.clear();
  return c.With(c.builder->Emit(Op::kScatter, {sum, indices, c}, spec, {ir::BinaryRegion(Op::kAdd, c->type())}));
}

Expr Unwindowed(const ir::Node& node, Expr c, Expr sum) {
  const Expr positions = Reapplied(*c.builder, node, {c.With(c.builder->Positions(S64, sum->dims()))})[0];
  return Reshape(ops::PutPoints(Reshape(sum, {sum->size()}), ops::ExpandDims(positions, {-1}), c, Op::kAdd),
                 sum->dims());
}

// Of the updates that replace the same element, only the last counts.
Expr UpdatesCotangent(const ir::Node& node, Expr c) {
  Builder& builder = *c.builder;
  const Expr indices = c.With(node.operands[1]);
  const Expr found = AtUpdates(node, c, indices);
  const Dims& dims = found->dims();
  const auto& spec = node.Get<ir::IndexingSpec>();
  const int64 windows = Product(Pick(dims, Complement(found->rank(), spec.window_dims)));
  if (!Replaces(node) || windows == Product(Pick(c->dims(), spec.operand_batching_dims))) return found;
  const PrimitiveType type = found->size() < std::numeric_limits<int32>::max() ? S32 : S64;
  const Expr numbers = c.With(builder.Positions(type, dims)) + 1;
  const GraphPtr replace = ops::Combiner(type);
  const Expr last =
      c.With(builder.Emit(Op::kScatter, {builder.Full(type, c->dims(), 0), indices, numbers}, spec, {replace}));
  return Where(Equal(AtUpdates(node, last, indices), numbers), found, 0);
}

// Each element is in the sums of a window of results.
Expr WindowSumCotangent(const ir::Node& node, Expr c) {
  ir::Window window = node.Get<ir::Window>();
  for (int64 d = 0; d < node.rank(); ++d) {
    window[d] = TransposedWindow(window[d], node.operands[0]->dims()[d], node.dims()[d]);
  }
  const Value zero = c.builder->Full(c->type(), {}, 0);
  const auto is_plain = [](const ir::WindowDimension& w) {
    return w.base_dilation == 1 && w.pad_low >= 0 && w.pad_high >= 0;
  };
  if (!std::ranges::all_of(window, is_plain)) c = ops::PaddedFor(c, c.With(zero), window);
  return c.With(c.builder->Emit(Op::kReduceWindow, {c, zero}, window, node.regions));
}

// The complex transforms are symmetric matrices. In a half spectrum, most entries stand for two.
Expr FftCotangent(const ir::Node& node, Expr c) {
  ir::FftSpec spec = node.Get<ir::FftSpec>();
  const auto transformed = [&](Expr x) { return x.With(x.builder->Emit(Op::kFft, {x}, spec)); };
  if (spec.kind == ir::FftKind::kForward || spec.kind == ir::FftKind::kInverse) return transformed(c);
  const bool was_forward = spec.kind == ir::FftKind::kRealForward;
  spec.kind = was_forward ? ir::FftKind::kRealInverse : ir::FftKind::kRealForward;
  const Expr half = ops::Conjugate(was_forward ? c : transformed(c));
  const Expr frequency = ops::Iota(*c.builder, S64, half->dims(), -1);
  const Expr copies = Where(Equal(frequency, 0) | Equal(2 * frequency, spec.lengths.back()), 1,
                            c.With(c.builder->Full(RealTypeOf(c->type()), {}, 2)));
  const int64 count = Product(spec.lengths);
  const Expr weighted = half * ops::Convert(was_forward ? count / copies : copies / count, half->type());
  return was_forward ? transformed(weighted) : weighted;
}

Expr SolveCotangent(const ir::Node& node, Expr c) {
  auto spec = node.Get<ir::MatrixSpec>();
  Exprs x = ops::ExprsOf(*c.builder, node.operands);
  x.back() = c;
  if (node.op == Op::kTridiagonalSolve) {
    const int64 last = x[0]->rank() - 1;
    x = {PadInDim(x[2], last, 1, -1), x[1], PadInDim(x[0], last, -1, 1), c};
  } else {
    if (spec.transposition == ir::Transposition::kAdjoint) x[0] = ops::Conjugate(x[0]);
    spec.transposition =
        spec.transposition == ir::Transposition::kNone ? ir::Transposition::kTranspose : ir::Transposition::kNone;
  }
  return ops::Factor(node.op, x, spec)[0];
}

Expr ElementwiseCotangent(const ir::Node& node, Expr c, size_t i) {
  const auto x = [&](size_t number) { return c.With(node.operands[number]); };
  switch (node.op) {
    case Op::kAdd: return c;
    case Op::kSub: return i == 0 ? c : -c;
    case Op::kMul: return c * x(1 - i);
    case Op::kDiv: return c / x(1);
    case Op::kNeg:
    case Op::kReducePrecision: return Reapplied(*c.builder, node, {c})[0];
    case Op::kSelect: return i == 1 ? Where(x(0), c, 0) : Where(x(0), 0, c);
    case Op::kReal:
    case Op::kConvert: return ops::Convert(c, x(0)->type());
    case Op::kImag: return IsComplex(x(0)->type()) ? Apply(Op::kComplex, 0, -c) : Expr();
    case Op::kComplex: return i == 0 ? Apply(Op::kReal, c) : -Apply(Op::kImag, c);
    default: InternalError("a tangent is not linear");
  }
}

// Of operand `i`.
Expr OperandCotangent(const ir::Node& node, Expr c, size_t i) {
  if (ir::IsElementwise(node.op)) return ElementwiseCotangent(node, c, i);
  Builder& builder = *c.builder;
  Exprs x = ops::ExprsOf(builder, node.operands);
  const auto with = [&](size_t zeroed) {
    x[0] = c;
    x[zeroed] = ZerosLike(x[zeroed], builder);
    return Reapplied(builder, node, x)[0];
  };
  switch (node.op) {
    case Op::kBroadcast: return Unbroadcast(node, c);
    case Op::kReshape: return Reshape(c, x[0]->dims());
    case Op::kTranspose: return Transpose(c, InversePermutation(node.Get<Dims>()));
    case Op::kReverse:
    case Op::kBarrier:
    case Op::kShard: return Reapplied(builder, node, {c})[0];
    case Op::kPad: return i == 0 ? Unpadded(node, c) : PaddingCotangent(node, c);
    case Op::kDynamicUpdateSlice:
      if (i == 0) return with(1);
      return c.With(builder.Emit(Op::kDynamicSlice, Joined({c.value}, After(node.operands, 2)), x[1]->dims()));
    case Op::kScatter: return i == 2 ? UpdatesCotangent(node, c) : Replaces(node) ? with(2) : c;
    case Op::kDot:
    case Op::kConvolution: return ProductCotangent(node, c, static_cast<int>(i));
    case Op::kReduce:
      return i == 0 ? Broadcast(c, x[0]->dims(), Complement(x[0]->rank(), node.Get<Dims>()))
                    : ops::Sum(c, Sequence(c->rank()));
    case Op::kReduceWindow: return WindowSumCotangent(node, c);
    case Op::kScan:
      return ops::Cumulative(Op::kAdd, c, node.Get<ir::ScanSpec>().dimension, !node.Get<ir::ScanSpec>().reverse);
    case Op::kSelectAndScatter:
      return i == 1 ? AtSelected(x[0], c, node.Get<ir::Window>(), *node.regions[0]) : ops::Sum(c, Sequence(c->rank()));
    case Op::kFft: return FftCotangent(node, c);
    case Op::kTriangularSolve:
    case Op::kTridiagonalSolve: return SolveCotangent(node, c);
    default: InternalError("a tangent is not linear");
  }
}

// An op that reads a small part of an array adds to that part of the sum alone.
Expr AddedInPlace(const ir::Node& node, Expr c, Expr sum) {
  Builder& builder = *c.builder;
  const Expr whole = IsZero(sum) ? ZerosLike(node.operands[0], builder) : sum;
  if (node.op != Op::kDynamicSlice)
    return node.op == Op::kGather ? Ungathered(node, c, whole) : Unwindowed(node, c, whole);
  const Values starts = After(node.operands, 1);
  if (!IsZero(sum)) c = c.With(builder.Emit(node.op, Joined({sum.value}, starts), node.attributes)) + c;
  return c.With(builder.Emit(Op::kDynamicUpdateSlice, Joined({whole.value, c.value}, starts)));
}

}  // namespace

// Slices that lie side by side are concatenated. Padding each to the whole array would take quadratic time.
Expr Cotangent::Take() {
  const auto key = [](const auto& slice) {
    const int64 d = CutDimension(*slice.first);
    return std::pair(d, d < 0 ? 0 : slice.first->template Get<ir::SliceSpec>().starts[d]);
  };
  std::ranges::stable_sort(slices_, {}, key);
  for (auto next = slices_.begin(); next != slices_.end();) {
    const auto [first, term] = *next;
    const int64 d = CutDimension(*first);
    if (d < 0) {
      Add(Unsliced(*first, term));
      ++next;
      continue;
    }
    const int64 start = key(*next).second;
    Exprs parts;
    int64 end = start;
    for (; next != slices_.end() && key(*next) == std::pair(d, end); ++next) {
      parts.push_back(next->second);
      end += next->second->dims()[d];
    }
    Add(PadInDim(ops::Concatenate(parts, d), d, start, first->operands[0]->dims()[d] - end));
  }
  slices_.clear();
  return std::exchange(sum_, {});
}

void PullBackLinear(const ir::Node& node, Expr cotangent, const Cotangents& operands) {
  if (cotangent->size() == 0) return;
  int64 start = 0;
  for (size_t i = 0; i < operands.size(); ++i) {
    Cotangent* sum = node.operands[i]->size() > 0 ? operands[i] : nullptr;
    if (node.op == Op::kConcatenate) {
      const int64 d = node.Get<int64>();
      const int64 end = start + node.operands[i]->dims()[d];
      if (sum != nullptr) sum->Add(Slice(cotangent, d, start, end));
      start = end;
    } else if (sum == nullptr) {
      continue;
    } else if (node.op == Op::kSlice) {
      sum->AddSlice(node, cotangent);
    } else if (node.op == Op::kDynamicSlice || node.op == Op::kGather || node.op == Op::kWindows) {
      sum->Add(AddedInPlace(node, cotangent, sum->Take()));
    } else {
      sum->Add(OperandCotangent(node, cotangent, i));
    }
  }
}

}  // namespace ingot::transforms
