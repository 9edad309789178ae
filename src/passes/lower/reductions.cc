// Shapes reductions and scans so that their chains are short, which bounds rounding error and gives threads work.
#include <cmath>

#include "base/limits.h"
#include "ir/combiner.h"
#include "passes/lower/associativity.h"
#include "passes/lower/lower.h"

namespace ingot::passes {
namespace {

using ir::Op;
using ir::Value;
using ir::Values;

constexpr int64 kMaxWrittenOut = 4;
// A row is summed in several lanes and accumulators, 32 to 64 of them with wide vectors.
constexpr int64 kLongestRow = 8192;
constexpr int64 kRowChunk = 4096;
// Walking down a column touches a page per row, and the prefetcher follows 32 of them.

constexpr int64 kColumnChunk = 32;
constexpr int64 kNarrowestColumns = 8;
constexpr int64 kScanChunk = 2048;
// Other combiners run on a chunk in each lane. Chunks a power of two apart would compete for one cache set.
constexpr int64 kOrderedScanChunk = 80;
// With this many results the threads have work enough, and from this size on partial sums take a megabyte.
constexpr int64 kManyResults = 1024;
constexpr int64 kMinSizeToKeepWhole = int64{1} << 23;

Dims KeptDims(Value x, const Dims& dimensions) { return Pick(x->dims(), Complement(x->rank(), dimensions)); }

Value WriteOut(ir::Builder& builder, const Values& operands, const Dims& dimensions, const ir::Graph& combiner) {
  const size_t count = operands.size() / 2;
  const Dims kept = KeptDims(operands[0], dimensions);
  Values state;
  for (size_t i = 0; i < count; ++i) state.push_back(builder.Broadcast(operands[count + i], kept));
  const Dims sizes = Pick(operands[0]->dims(), dimensions);
  Dims at(dimensions.size());
  do {
    ir::SliceSpec slice{Dims(operands[0]->rank()), operands[0]->dims(), Dims(operands[0]->rank(), 1)};
    for (size_t k = 0; k < at.size(); ++k) {
      slice.starts[dimensions[k]] = at[k];
      slice.limits[dimensions[k]] = at[k] + 1;
    }
    for (size_t i = 0; i < count; ++i)
      state.push_back(builder.Reshape(builder.Emit(Op::kSlice, {operands[i]}, slice), kept));
    state = ResultsOnArrays(builder, combiner, state);
  } while (NextIndex(at, sizes));
  return builder.Pack(std::move(state));
}

// Reduces pieces of about `chunk` elements first, and then their results.
Value InLevels(ir::Builder& builder, Value x, Value init, const Dims& dimensions, Op op, const ir::GraphPtr& combiner,
               int64 chunk) {
  size_t cut = dimensions.size() - 1;
  int64 inner = 1;
  while (inner * x->dims()[dimensions[cut]] <= chunk) inner *= x->dims()[dimensions[cut--]];
  const int64 d = dimensions[cut];
  const int64 size = x->dims()[d];
  const int64 wanted = std::max<int64>(chunk / inner, inner == 1 ? 2 : 1);
  int64 piece = LargestDivisor(size, 2 * wanted);
  if (piece == size || 3 * piece < wanted || piece * inner == 1) piece = wanted;
  const int64 whole = size / piece * piece;

  const Value identity = builder.Constant(ir::IdentityOf(op, x->type()));
  Dims first_level;
  for (size_t k = cut; k < dimensions.size(); ++k) first_level.push_back(dimensions[k] + 1);
  const Value pieces = SplitDimension(builder, builder.SliceInDim(x, d, 0, whole), d, piece);
  const Value partial = builder.Emit(Op::kReduce, {pieces, identity}, first_level, {combiner});
  const Value total =
      LowerReduce(builder, {partial, init}, Dims(dimensions.data(), dimensions.data() + cut + 1), combiner);
  if (whole == size) return total;
  return builder.Binary(op, total,
                        LowerReduce(builder, {builder.SliceInDim(x, d, whole, size), identity}, dimensions, combiner));
}

// The same for a combiner that may be bracketed anew, but whose elements must keep their order.
Value InOrderedBlocks(ir::Builder& builder, Values xs, const Values& inits, const Values& identities,
                      const Dims& dimensions, const ir::GraphPtr& combiner) {
  const Dims kept = Complement(xs[0]->rank(), dimensions);
  const int64 length = Product(Pick(xs[0]->dims(), dimensions));
  const int64 block = std::max<int64>(ir::kLongestChain / 2, std::lround(std::sqrt(length)));
  const int64 whole = length / block * block;
  const int64 d = std::ssize(kept);
  const Dims flat = Joined(Pick(xs[0]->dims(), kept), {length});
  Values blocks;
  Values rests;
  for (Value x : xs) {
    x = builder.Reshape(builder.Transpose(x, Joined(kept, dimensions)), flat);
    blocks.push_back(SplitDimension(builder, builder.SliceInDim(x, d, 0, whole), d, block));
    rests.push_back(builder.SliceInDim(x, d, whole, length));
  }
  xs = builder.Unpack(LowerReduce(builder, Joined(blocks, identities), {d + 1}, combiner), std::ssize(xs));
  const Values total = builder.Unpack(LowerReduce(builder, Joined(xs, inits), {d}, combiner), std::ssize(xs));
  if (whole == length) return builder.Pack(total);
  const Values rest = builder.Unpack(LowerReduce(builder, Joined(rests, identities), {d}, combiner), std::ssize(xs));
  return builder.Pack(ResultsOnArrays(builder, *combiner, Joined(total, rest)));
}

// Scans each chunk alone, then combines it with the running total of the chunks before it.
Values ScanInChunks(ir::Builder& builder, Values xs, const Values& inits, const Values& identities, int64 d,
                    int64 chunk, const ir::GraphPtr& combiner, const target::Target& target) {
  const int64 size = xs[0]->dims()[d];
  const auto padded = [&](Value array, Value padding, int64 low, int64 high) {
    ir::PadSpec pad{Dims(array->rank()), Dims(array->rank()), Dims(array->rank())};
    pad.low[d] = low;
    pad.high[d] = high;
    return builder.Emit(Op::kPad, {array, padding}, std::move(pad));
  };
  Dims whole = xs[0]->dims();
  whole[d] = RoundUp(size, chunk);
  for (size_t i = 0; i < xs.size(); ++i)
    xs[i] = SplitDimension(builder, padded(xs[i], identities[i], 0, whole[d] - size), d, chunk);
  const Values chunks =
      builder.Unpack(builder.Emit(Op::kScan, Joined(xs, identities), ir::ScanSpec{d + 1}, {combiner}), std::ssize(xs));

  Values totals;
  for (Value x : chunks)
    totals.push_back(builder.Reshape(builder.SliceInDim(x, d + 1, chunk - 1, chunk), KeptDims(x, {d + 1})));
  Values before = builder.Unpack(LowerScan(builder, Joined(totals, inits), {d}, combiner, target), std::ssize(xs));
  for (size_t i = 0; i < xs.size(); ++i) {
    before[i] = builder.Broadcast(padded(before[i], inits[i], 1, -1), chunks[i]->dims(),
                                  Complement(chunks[i]->rank(), {d + 1}));
  }
  Values results = ResultsOnArrays(builder, *combiner, Joined(before, chunks));
  for (Value& result : results) result = builder.SliceInDim(builder.Reshape(result, whole), d, 0, size);
  return results;
}

// Sums were widened long ago. For the other plain ops, f32 saves conversions.
bool IsWidened(Value x, std::optional<Op> op) { return op && IsNarrowFloat(x->type()); }

Values Front(const Values& operands) { return {operands.begin(), operands.begin() + std::ssize(operands) / 2}; }
Values Back(const Values& operands) { return {operands.begin() + std::ssize(operands) / 2, operands.end()}; }

}  // namespace

Value LowerReduce(ir::Builder& builder, const Values& operands, Dims dimensions, const ir::GraphPtr& combiner) {
  std::ranges::sort(dimensions);
  const Value x = operands[0];
  const std::optional<Op> op = operands.size() == 2 ? ir::ReorderableOp(*combiner) : std::nullopt;
  if (IsWidened(x, op)) {
    const Values wide = {builder.Convert(x, F32), builder.Convert(operands[1], F32)};
    return builder.Convert(LowerReduce(builder, wide, dimensions, ir::BinaryRegion(*op, F32)), x->type());
  }
  const int64 length = Product(Pick(x->dims(), dimensions));
  if (x->size() > 0 && length <= kMaxWrittenOut) return WriteOut(builder, operands, dimensions, *combiner);
  const bool is_splittable = x->size() > 0 && x->rank() < kMaxRank && length > ir::kLongestChain;
  const Values identities = is_splittable && !op ? IdentitiesForBlocks(builder, *combiner, Back(operands)) : Values();
  if (!identities.empty())
    return InOrderedBlocks(builder, Front(operands), Back(operands), identities, dimensions, combiner);
  // The partial sums of an array that is never stored could be far larger than anything else in the program.
  const auto stays_whole = [&] {
    return x->size() >= kMinSizeToKeepWhole && x->size() / length >= kManyResults && IsSpreadOut(x);
  };
  if (is_splittable && op && !stays_whole()) {
    int64 columns = 1;
    for (int64 d = x->rank() - 1; x->dims()[d] == 1 || !Contains(dimensions, d); --d) columns *= x->dims()[d];
    const bool by_rows = columns < kNarrowestColumns;
    if (!by_rows || length > kLongestRow) {
      const int64 column_chunk = std::clamp<int64>(kLongestRow / columns, kColumnChunk, ir::kLongestChain / 2);
      return InLevels(builder, x, operands[1], dimensions, *op, combiner, by_rows ? kRowChunk : column_chunk);
    }
  }
  return builder.Emit(Op::kReduce, operands, std::move(dimensions), {combiner});
}

Value LowerScan(ir::Builder& builder, const Values& operands, ir::ScanSpec spec, const ir::GraphPtr& combiner,
                const target::Target& target) {
  const int64 d = spec.dimension;
  Values xs = Front(operands);
  Values inits = Back(operands);
  const Value x = xs[0];
  const std::optional<Op> op = ir::ReorderableOp(*combiner);
  if (IsWidened(x, op)) {
    const Values wide = {builder.Convert(x, F32), builder.Convert(inits[0], F32)};
    return builder.Convert(LowerScan(builder, wide, spec, ir::BinaryRegion(*op, F32), target), x->type());
  }
  if (spec.reverse) {
    for (Value& array : xs) array = builder.Emit(Op::kReverse, {array}, Dims{d});
    xs = builder.Unpack(LowerScan(builder, Joined(xs, inits), {d}, combiner, target), std::ssize(xs));
    return PackEach(builder, xs.size(), [&](size_t i) { return builder.Emit(Op::kReverse, {xs[i]}, Dims{d}); });
  }
  const int64 size = x->dims()[d];
  if (size == 1) {
    for (Value& init : inits) init = builder.Broadcast(init, x->dims());
    return builder.Pack(ResultsOnArrays(builder, *combiner, Joined(inits, xs)));
  }
  const bool in_lanes = op && Product(std::span(x->dims()).subspan(d + 1)) < kNarrowestColumns;
  // Groups that can wait for each other's totals scan a row of any length in one pass.
  const bool is_chained = op && target.shares_flags && Product(std::span(x->dims()).subspan(d + 1)) == 1;
  Values identities;
  if (size > (in_lanes ? kLongestRow : ir::kLongestChain) && x->rank() < kMaxRank && !is_chained)
    identities =
        op ? Values{builder.Constant(ir::IdentityOf(*op, x->type()))} : IdentitiesForBlocks(builder, *combiner, inits);
  if (identities.empty()) return builder.Emit(Op::kScan, operands, spec, {combiner});
  const int64 chunk = in_lanes ? kScanChunk : op ? ir::kLongestChain : kOrderedScanChunk;
  return builder.Pack(ScanInChunks(builder, xs, inits, identities, d, chunk, combiner, target));
}

}  // namespace ingot::passes
