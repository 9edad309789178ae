// Ops over sliding windows, as reductions over the Windows view.
#include "ir/combiner.h"
#include "ir/rewrite.h"
#include "ops/selection.h"
#include "passes/lower/lower.h"

namespace ingot::passes {
namespace {

using ir::Direction;
using ir::Op;
using ir::Value;
using ir::Values;

// An element in more windows than this is cheaper to scatter to than to gather for.
constexpr int64 kMaxGatheredWindows = 16;

bool IsTrivial(const ir::WindowDimension& w) { return w == ir::WindowDimension{}; }

// A scan folds the initial value in once, where the padded window would many times.
bool RepeatsHarmlessly(const ir::Graph& combiner, Value init) {
  const std::optional<Op> op = ir::BinaryOpOf(combiner);
  if (op == Op::kAdd || op == Op::kXor) return IsFilledWith(init, 0) || IsFilledWith(init, -0.0);
  return op != Op::kMul || IsFilledWith(init, 1);
}

ir::GraphPtr Flipped(const ir::Graph& combiner) {
  ir::Builder b(combiner.name());
  Values arguments;
  for (Value parameter : combiner.parameters()) arguments.push_back(b.Parameter(parameter->shape));
  std::ranges::rotate(arguments, arguments.begin() + std::ssize(arguments) / 2);
  return b.Finish(b.Inline(combiner, arguments));
}

Value PadTo(ir::Builder& builder, Value x, Value padding, const Dims& low, const Dims& dims) {
  ir::PadSpec spec{low, dims, Dims(dims.size())};
  for (size_t d = 0; d < dims.size(); ++d) spec.high[d] -= low[d] + x->dims()[d];
  return builder.Emit(Op::kPad, {x, padding}, std::move(spec));
}

}  // namespace

Value WindowsOf(ir::Builder& builder, Value x, Value padding, const ir::Window& window) {
  ir::PadSpec pad;
  for (const ir::WindowDimension& w : window) {
    pad.low.push_back(w.pad_low);
    pad.high.push_back(w.pad_high);
    pad.interior.push_back(w.base_dilation - 1);
  }
  x = builder.Emit(Op::kPad, {x, padding}, std::move(pad));

  // Dimensions without a window are merged, since the view doubles the rank.
  Dims merged;
  ir::Window plain;
  Dims positions;
  Dims sizes;
  for (int64 d = 0; d < x->rank(); ++d) {
    const ir::WindowDimension& given = window[d];
    const ir::WindowDimension w{
        .size = given.size, .stride = given.stride, .dilation = given.size > 1 ? given.dilation : 1};
    positions.push_back((x->dims()[d] - (w.size - 1) * w.dilation - 1) / w.stride + 1);
    if (w.size > 1) sizes.push_back(w.size);
    if (IsTrivial(w) && !plain.empty() && IsTrivial(plain.back())) {
      merged.back() *= x->dims()[d];
    } else {
      merged.push_back(x->dims()[d]);
      plain.push_back(w);
    }
  }
  if (std::ranges::all_of(plain, IsTrivial)) return x;
  return builder.Reshape(builder.Emit(Op::kWindows, {builder.Reshape(x, merged)}, plain), Joined(positions, sizes));
}

Value LowerReduceWindow(ir::Builder& builder, const Rebuilding& item, const target::Target& target) {
  const auto& window = item.node.Get<ir::Window>();
  Values operands = item.operands;
  const size_t count = operands.size() / 2;
  const std::vector<Shape> results = Leaves(item.node.shape);
  if (ElementCount(results[0]) == 0) {
    return PackEach(builder, count,
                    [&](size_t i) { return builder.Broadcast(operands[count + i], results[i].dimensions()); });
  }
  if (const auto scan = ir::AsScan(window, operands[0]->dims());
      scan && RepeatsHarmlessly(*item.regions[0], operands[1])) {
    // A window takes its elements from left to right even if the scan meets them from the right.
    const bool flips = scan->reverse && !ir::ReorderableOp(*item.regions[0]);
    return LowerScan(builder, operands, *scan, flips ? Flipped(*item.regions[0]) : item.regions[0], target);
  }
  const int64 rank = operands[0]->rank();
  for (size_t i = 0; i < count; ++i) operands[i] = WindowsOf(builder, operands[i], operands[count + i], window);
  return LowerReduce(builder, operands, Sequence(operands[0]->rank() - rank, rank), item.regions[0]);
}

Value LowerSelectAndScatter(ir::Builder& builder, const Rebuilding& item) {
  const auto& window = item.node.Get<ir::Window>();
  const Value x = item.operands[0];
  const Value source = item.operands[1];
  const Value init = item.operands[2];
  const int64 rank = x->rank();
  const PrimitiveType index_type = x->size() < int64{1} << 30 ? S32 : S64;
  const Value none = builder.Full(index_type, {}, -1);

  // The position in x that each window selects.
  const Value unused = builder.Constant(Literal(ArrayShape(x->type())));
  const Value values = WindowsOf(builder, x, unused, window);
  const Value positions = WindowsOf(builder, builder.Positions(index_type, x->dims()), none, window);
  const Value chosen =
      builder.Element(LowerReduce(builder, {values, positions, unused, none}, Sequence(values->rank() - rank, rank),
                                  ops::Selection(*item.regions[0], x->type(), index_type)),
                      1);

  Dims overlaps;
  for (const ir::WindowDimension& w : window) overlaps.push_back(CeilDiv(w.size, w.stride));
  Value result = builder.Broadcast(init, x->dims());
  const auto is_dilated = [](const ir::WindowDimension& w) { return w.dilation > 1 || w.base_dilation > 1; };
  if (Product(overlaps) > kMaxGatheredWindows || std::ranges::any_of(window, is_dilated)) {
    const ir::IndexingSpec spec{.collapsed_dims = {0}, .index_map = {0}, .index_vector_dim = rank};
    return builder.Reshape(
        builder.Emit(Op::kScatter, {builder.Reshape(result, {x->size()}), chosen, source}, spec, {item.regions[1]}),
        x->dims());
  }

  // Each element asks the few windows that hold it, in their row-major order, whether it was selected.
  Dims step(rank);
  do {
    const auto spread = [&](Value array, Value padding) {
      Dims low(rank);
      for (int64 d = 0; d < rank; ++d) {
        low[d] = (overlaps[d] - 1 - step[d]) * window[d].stride - window[d].pad_low;
        if (window[d].stride == 1) continue;
        Dims dims = array->dims();
        Dims repeated = dims;
        repeated.insert(repeated.begin() + d + 1, window[d].stride);
        dims[d] *= window[d].stride;
        array = builder.Reshape(builder.Broadcast(array, repeated, Complement(rank + 1, {d + 1})), dims);
      }
      return PadTo(builder, array, padding, low, x->dims());
    };
    const Value selected =
        builder.Compare(Direction::kEq, spread(chosen, none), builder.Positions(index_type, x->dims()));
    result =
        builder.Select(selected, ResultsOnArrays(builder, *item.regions[1], {result, spread(source, init)})[0], result);
  } while (NextIndex(step, overlaps));
  return result;
}

}  // namespace ingot::passes
