// Shapes reductions and scans so that their chains are short, which bounds rounding error and gives threads work.
#include "base/limits.h"
#include "kernel/combiner.h"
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

  const Value identity = builder.Constant(kernel::IdentityOf(op, x->type()));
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

// Whether a narrow float is better carried in f32. Sums must be; for the other ops it saves conversions.
bool IsWidened(Value x, std::optional<Op> op) { return op && IsNarrowFloat(x->type()); }

}  // namespace

Value LowerReduce(ir::Builder& builder, const Values& operands, Dims dimensions, const ir::GraphPtr& combiner) {
  std::ranges::sort(dimensions);
  const Value x = operands[0];
  const std::optional<Op> op = operands.size() == 2 ? kernel::ReorderableOp(*combiner) : std::nullopt;
  if (IsWidened(x, op)) {
    const Values wide = {builder.Convert(x, F32), builder.Convert(operands[1], F32)};
    return builder.Convert(LowerReduce(builder, wide, dimensions, ir::BinaryRegion(*op, F32)), x->type());
  }
  const int64 length = Product(Pick(x->dims(), dimensions));
  if (x->size() > 0 && length <= kMaxWrittenOut) return WriteOut(builder, operands, dimensions, *combiner);
  if (op && x->size() > 0 && x->rank() < kMaxRank) {
    int64 columns = 1;
    for (int64 d = x->rank() - 1; x->dims()[d] == 1 || !Contains(dimensions, d); --d) columns *= x->dims()[d];
    const bool by_rows = columns < kNarrowestColumns;
    if (length > (by_rows ? kLongestRow : kernel::kLongestChain)) {
      const int64 column_chunk = std::clamp<int64>(kLongestRow / columns, kColumnChunk, kernel::kLongestChain / 2);
      return InLevels(builder, x, operands[1], dimensions, *op, combiner, by_rows ? kRowChunk : column_chunk);
    }
  }
  return builder.Emit(Op::kReduce, operands, std::move(dimensions), {combiner});
}

Value LowerScan(ir::Builder& builder, Value x, Value init, ir::ScanSpec spec, const ir::GraphPtr& combiner) {
  const int64 d = spec.dimension;
  const std::optional<Op> op = kernel::ReorderableOp(*combiner);
  if (IsWidened(x, op)) {
    return builder.Convert(
        LowerScan(builder, builder.Convert(x, F32), builder.Convert(init, F32), spec, ir::BinaryRegion(*op, F32)),
        x->type());
  }
  if (spec.reverse) {
    const Value forward = LowerScan(builder, builder.Emit(Op::kReverse, {x}, Dims{d}), init, {d, false}, combiner);
    return builder.Emit(Op::kReverse, {forward}, Dims{d});
  }
  const int64 size = x->dims()[d];
  if (size == 1) return ResultsOnArrays(builder, *combiner, {builder.Broadcast(init, x->dims()), x})[0];
  const bool by_rows = Product(std::span(x->dims()).subspan(d + 1)) < kNarrowestColumns;
  const int64 chunk = by_rows ? kScanChunk : kernel::kLongestChain;
  if (!op || size <= (by_rows ? kLongestRow : chunk) || x->rank() == kMaxRank)
    return builder.Emit(Op::kScan, {x, init}, spec, {combiner});

  // Scans each chunk alone, then adds the running total of the chunks before it.
  const Value identity = builder.Constant(kernel::IdentityOf(*op, x->type()));
  const auto padded = [&](Value array, Value padding, int64 low, int64 high) {
    ir::PadSpec pad{Dims(x->rank()), Dims(x->rank()), Dims(x->rank())};
    pad.low[d] = low;
    pad.high[d] = high;
    return builder.Emit(Op::kPad, {array, padding}, std::move(pad));
  };
  const Value whole = padded(x, identity, 0, RoundUp(size, chunk) - size);
  const Value chunks =
      builder.Emit(Op::kScan, {SplitDimension(builder, whole, d, chunk), identity}, ir::ScanSpec{d + 1}, {combiner});
  const Value totals = builder.Reshape(builder.SliceInDim(chunks, d + 1, chunk - 1, chunk), KeptDims(chunks, {d + 1}));
  const Value before = padded(LowerScan(builder, totals, init, spec, combiner), init, 1, -1);
  const Value sums =
      builder.Binary(*op, builder.Broadcast(before, chunks->dims(), Complement(chunks->rank(), {d + 1})), chunks);
  return builder.SliceInDim(builder.Reshape(sums, whole->dims()), d, 0, size);
}

}  // namespace ingot::passes
