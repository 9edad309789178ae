// The ops that move data, gather and scatter among them.
#include "random_programs/generator.h"

namespace ingot::testing {
namespace {

// The same number of elements, with neighbouring dimensions merged, split or added.
Dims Refactored(Random& random, const Dims& dims) {
  Dims result;
  for (int64 size : dims) {
    if (!result.empty() && random.Percent(45)) {
      size *= result.back();
      result.pop_back();
    }
    for (int64 factor = random.Between(2, 8); factor > 1 && result.size() < 6; --factor) {
      if (size % factor != 0 || random.Percent(50)) continue;
      result.push_back(random.Percent(50) ? factor : size / factor);
      size = result.back() == 0 ? factor : size / result.back();
      break;
    }
    if (size != 1 || random.Percent(30)) result.push_back(size);
  }
  if (random.Percent(15)) result.insert(result.begin() + random.Between(0, std::ssize(result)), 1);
  return result;
}

ir::GraphPtr Combiner(Random& random, const Exprs& xs) {
  ir::Builder builder("combine");
  Exprs scalars;
  for (Expr x : Joined(xs, xs)) scalars.emplace_back(builder, builder.Parameter(ArrayShape(x->type())));
  ir::Values results;
  for (size_t i = 0; i < xs.size(); ++i) {
    const Op op = random.OneOf({Op::kAdd, Op::kAdd, Op::kMax, Op::kMin, xs[i]->type() == PRED ? Op::kXor : Op::kSub});
    results.push_back(random.Percent(30) ? scalars[xs.size() + i] : Apply(op, scalars[i], scalars[xs.size() + i]));
  }
  return builder.Finish(builder.Pack(results));
}

}  // namespace

Expr Generator::Rearrange() {
  const Expr x = Any();
  const int64 ticket = random_.Below(100);
  if (ticket < 30) return Emit(Op::kTranspose, {x}, random_.Permutation(x->rank()));
  if (ticket < 62) return Emit(Op::kReshape, {x}, Refactored(random_, x->dims()));
  if (ticket < 75) return Emit(Op::kReverse, {x}, random_.Subset(x->rank()));
  int64 room = 2 * theme_.elements / std::max<int64>(x->size(), 1);
  const int64 rank = x->rank() + random_.Between(0, 2);
  Dims mapping = random_.Subset(rank, x->rank());
  if (random_.Percent(20)) mapping = Pick(mapping, random_.Permutation(x->rank()));
  Dims sizes(rank, 1);
  for (int64 i = 0; i < x->rank(); ++i) sizes[mapping[i]] = x->dims()[i];
  for (int64& size : sizes) {
    if (size != 1) continue;
    size = AnySize(room);
    room /= std::max<int64>(size, 1);
  }
  return x.With(builder_.Broadcast(x, sizes, mapping));
}

Expr Generator::Cut() {
  const Expr x = Any();
  if (x->rank() <= 3 && random_.Percent(15)) return Emit(Op::kWindows, {x}, AnyWindow(x->dims(), false));
  ir::SliceSpec spec;
  for (int64 size : x->dims()) {
    const bool whole = random_.Percent(40);
    spec.starts.push_back(whole ? 0 : random_.Between(0, size / 2));
    spec.limits.push_back(whole ? size : size - random_.Between(0, size / 2));
    spec.strides.push_back(random_.Percent(75) ? 1 : random_.Between(2, 4));
  }
  return Emit(Op::kSlice, {x}, spec);
}

Expr Generator::Extend() {
  const Expr x = Any(ir::kAnyType, 1);
  if (random_.Percent(50)) {
    const int64 dimension = random_.Below(x->rank());
    Exprs parts = {x};
    for (int64 count = random_.OneOf({0, 1, 1, 1, 2, 5}); count > 0; --count) {
      Dims dims = x->dims();
      if (random_.Percent(60)) dims[dimension] = AnySize(dims[dimension]);
      parts.insert(parts.begin() + random_.Between(0, 1), Shaped(x->type(), dims));
    }
    return Emit(Op::kConcatenate, parts, dimension);
  }
  ir::PadSpec spec;
  for (int64 size : x->dims()) {
    const int64 most = random_.Percent(x->rank() <= 2 ? 75 : 35) ? 3 : 0;
    spec.interior.push_back(most > 0 && random_.Percent(25) ? random_.Between(1, 2) : 0);
    spec.low.push_back(random_.Between(-std::min(most, size / 2), most));
    spec.high.push_back(random_.Between(-std::min(most, size / 2), most));
  }
  return Emit(Op::kPad, {x, Shaped(x->type(), {})}, spec);
}

Expr Generator::UpdateOf(Expr x) {
  Dims sizes;
  Exprs starts;
  for (int64 size : x->dims()) {
    sizes.push_back(random_.Percent(45) ? size : std::min(size, random_.Percent(40) ? 1 : AnySize(size)));
    starts.push_back(sizes.back() == size && random_.Percent(80) ? Scalar(S32, 0) : Indices({}, size - sizes.back()));
  }
  // Often made from the array itself, at the same or another place: what an update in place must not corrupt.
  Expr update = Shaped(x->type(), sizes);
  if (random_.Percent(50))
    update = update + (random_.Percent(50) ? Emit(Op::kDynamicSlice, Joined({x}, starts), sizes) : Adapted(x, sizes));
  return Emit(Op::kDynamicUpdateSlice, Joined({x, update}, starts));
}

Expr Generator::DynamicWindow() {
  const Expr x = Any();
  if (random_.Percent(55)) return UpdateOf(x);
  Dims sizes;
  Exprs operands = {x};
  for (int64 size : x->dims()) {
    sizes.push_back(random_.Percent(40) ? size : std::min(size, AnySize(size)));
    operands.push_back(Indices({}, size - sizes.back()));
  }
  return Emit(Op::kDynamicSlice, operands, sizes);
}

// As x.at[1::2, ::3] is written, but some steps repeat an index, go backwards, leave the array or wrap around.
Expr Generator::StridedScatter() {
  const Expr x = Any(ir::kAnyType, 1);
  if (x->size() == 0) return x;
  ir::IndexingSpec spec;
  spec.collapsed_dims = random_.Subset(x->rank(), random_.Between(1, std::min<int64>(x->rank(), 2)));
  spec.index_map = Pick(spec.collapsed_dims, random_.Permutation(std::ssize(spec.collapsed_dims)));
  spec.index_vector_dim = std::ssize(spec.index_map);
  spec.window_dims = random_.Subset(x->rank(), x->rank() - spec.index_vector_dim);
  Dims counts;
  Dims steps;
  for (int64 d : spec.index_map) {
    steps.push_back(random_.OneOf<int64>({1, 2, 2, 2, 2, 3, 0, -1}));
    counts.push_back(std::max<int64>(x->dims()[d] / std::max<int64>(steps.back(), 1) - random_.Between(0, 1), 1));
  }
  const PrimitiveType type = random_.OneOf({S32, S32, S32, S64, U32, S8, U8});
  ir::Values starts;
  for (int64 k = 0; k < spec.index_vector_dim; ++k) {
    const int64 along = random_.Percent(90) ? k : 0;
    const Expr position(builder_, builder_.Iota(type, Joined(counts, {1}), along));
    const Expr scaled = steps[k] < 0 ? position.With(builder_.FullLike(position, 100)) - position : position * steps[k];
    starts.push_back(scaled + random_.Between(0, 1));
  }
  Dims sizes = Joined(counts, Pick(x->dims(), spec.SpannedDims(x->rank())));
  sizes = Pick(sizes, InversePermutation(Joined(Complement(x->rank(), spec.window_dims), spec.window_dims)));
  const Expr indices(builder_, builder_.Concatenate(starts, spec.index_vector_dim));
  return Emit(Op::kScatter, {x, indices, Shaped(x->type(), sizes)}, spec, {Combiner(random_, {x})});
}

Expr Generator::GatherOrScatter() {
  const Expr x = Any(ir::kAnyType, 1);
  ir::IndexingSpec spec{.slice_sizes = x->dims()};
  int64 limit = x->size();
  for (int64 i : random_.Permutation(x->rank())) {
    const int64 ticket = x->dims()[i] == 0 ? 100 : random_.Below(spec.index_map.empty() ? 75 : 130);
    if (ticket < 12) {
      spec.operand_batching_dims.push_back(i);
    } else if (ticket < 50) {
      spec.collapsed_dims.push_back(i);
    }
    if (ticket < 80) spec.slice_sizes[i] = ticket < 50 ? 1 : AnySize(x->dims()[i]);
    if (ticket < 12 || ticket >= 70) continue;
    spec.index_map.push_back(i);
    limit = std::min(limit, x->dims()[i] - spec.slice_sizes[i]);
  }
  std::ranges::sort(spec.collapsed_dims);
  std::ranges::sort(spec.operand_batching_dims);

  Dims batch = Pick(x->dims(), spec.operand_batching_dims);
  const int64 room = theme_.elements / std::max<int64>(Product(spec.slice_sizes) * Product(batch), 1);
  batch = Joined(batch, AnyDims(random_.OneOf({0, 1, 1, 1, 2}), std::max<int64>(room, 2)));
  const Dims order = random_.Permutation(std::ssize(batch));
  Dims index_dims = Pick(batch, order);
  spec.index_vector_dim = random_.Percent(70) ? std::ssize(batch) : random_.Between(0, std::ssize(batch));
  for (size_t i = 0; i < spec.operand_batching_dims.size(); ++i) {
    const int64 position = InversePermutation(order)[i];
    spec.indices_batching_dims.push_back(position + (position >= spec.index_vector_dim ? 1 : 0));
  }
  if (spec.index_map.size() != 1 || spec.index_vector_dim != std::ssize(batch) || random_.Percent(70)) {
    index_dims.insert(index_dims.begin() + spec.index_vector_dim, std::ssize(spec.index_map));
  }
  const int64 window_rank = x->rank() - std::ssize(spec.collapsed_dims) - std::ssize(spec.operand_batching_dims);
  spec.window_dims = random_.Percent(60) ? Sequence(window_rank, std::ssize(batch))
                                         : random_.Subset(window_rank + std::ssize(batch), window_rank);

  const Expr indices = Indices(index_dims, limit);
  const Expr gathered = Emit(Op::kGather, {x, indices}, spec);
  if (random_.Percent(50)) return gathered;
  Exprs xs = {x};
  if (random_.Percent(12)) xs.push_back(Shaped(AnyType(), x->dims()));
  Exprs operands = Joined(xs, {indices});
  for (Expr target : xs)
    operands.push_back(target.value == x.value && random_.Percent(15) ? gathered
                                                                      : Shaped(target->type(), gathered->dims()));
  spec.slice_sizes.clear();
  return Emit(Op::kScatter, operands, spec, {Disguised(Combiner(random_, xs))});
}

}  // namespace ingot::testing
