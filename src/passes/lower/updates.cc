// Scatters and updates that have a cheaper form.
#include "ir/rewrite.h"
#include "kernel/element.h"
#include "passes/lower/linear_values.h"
#include "passes/lower/lower.h"

namespace ingot::passes {
namespace {

using ir::Direction;
using ir::Op;
using ir::Value;
using ir::Values;

constexpr int64 kMinElementsToChoose = 1024;
// A pass over the whole array is faster than a scatter that hits one element in this many, or one window.
constexpr int64 kSparsestElements = 5;
constexpr int64 kSparsestWindows = 3;

// `base`, except where padding puts `update`. There it is what `combine` makes of the padded update.
Value Chosen(ir::Builder& builder, Value base, Value update, const ir::PadSpec& pad,
             const std::function<Value(Value)>& combine) {
  const Value inside = builder.Emit(Op::kPad, {builder.Full(PRED, update->dims(), 1), builder.Full(PRED, {}, 0)}, pad);
  const Value unused = builder.Constant(Literal(ArrayShape(base->type())));
  return builder.Select(inside, combine(builder.Emit(Op::kPad, {update, unused}, pad)), base);
}

Value AsStridedUpdate(ir::Builder& builder, const Rebuilding& item) {
  if (item.node.op != Op::kScatter || item.operands.size() != 3) return nullptr;
  const Value base = item.operands[0];
  const Value update = item.operands[2];
  const auto& spec = item.node.Get<ir::IndexingSpec>();
  const int64 window = Product(Pick(update->dims(), spec.window_dims));
  const bool has_rows = Contains(spec.window_dims, update->rank() - 1) && window > 1;
  if (update->size() <= window || update->size() < base->size() / (has_rows ? kSparsestWindows : kSparsestElements))
    return nullptr;
  const kernel::Indices point = kernel::AxisSymbols(update->dims());
  kernel::Indices starts;
  for (const kernel::Element& element : kernel::WindowStarts(spec, item.operands[1], point)) {
    const std::optional<kernel::Index> start = LinearValueOf(element);
    if (!start) return nullptr;
    starts.push_back(*start);
  }
  ir::PadSpec pad;
  Dims order;  // of the update's dimensions in the base
  Dims sizes;
  for (const kernel::Index& target : kernel::WindowElement(spec, base->rank(), point, starts)) {
    pad.low.push_back(target.min());
    pad.high.push_back(base->dims()[sizes.size()] - 1 - target.max());
    pad.interior.push_back(0);
    sizes.push_back(1);
    if (pad.low.back() < 0 || pad.high.back() < 0 || target.terms().size() > 1) return nullptr;
    for (const auto& [atom, stride] : target.terms()) {
      if (atom->kind != kernel::Atom::Kind::kSymbol || stride < 1 || Contains(order, atom->number)) return nullptr;
      order.push_back(atom->number);
      sizes.back() = update->dims()[atom->number];
      pad.interior.back() = stride - 1;
    }
  }
  if (Product(sizes) != update->size()) return nullptr;  // some element is hit twice
  const Value arranged = builder.Transpose(update, Joined(order, Complement(update->rank(), order)));
  return Chosen(builder, base, builder.Reshape(arranged, sizes), pad, [&](Value padded) {
    return ResultsOnArrays(builder, *item.regions[0], {base, padded})[0];
  });
}

// A scatter of one element to each row of a filled array, as the gradient of picking labels is, needs no array.
Value AsOneHot(ir::Builder& builder, const Rebuilding& item) {
  const auto& spec = item.node.Get<ir::IndexingSpec>();
  const Value base = item.operands[0];
  const Value indices = item.operands[1];
  const Dims& dims = base->dims();
  if (item.operands.size() != 3 || SplatOf(base) == nullptr ||
      spec.index_map.size() + spec.operand_batching_dims.size() != dims.size() ||
      item.operands[2]->size() != Product(Pick(dims, spec.operand_batching_dims)) ||
      indices->size() != item.operands[2]->size() * std::ssize(spec.index_map))
    return nullptr;
  Dims order = Sequence(std::ssize(spec.indices_batching_dims));
  std::ranges::sort(order, {}, [&](int64 i) { return spec.indices_batching_dims[i]; });
  const Dims mapping = Pick(spec.operand_batching_dims, order);
  const auto spread = [&](Value x) {
    return builder.Broadcast(builder.Reshape(x, Pick(dims, mapping)), dims, mapping);
  };

  const PrimitiveType type = indices->type() == S32 && base->size() < int64{1} << 31 ? S32 : S64;
  Value is_hit = builder.Full(PRED, dims, 1);
  for (int64 k = 0; k < std::ssize(spec.index_map); ++k) {
    const Value start =
        spec.index_map.size() == 1 ? indices : builder.SliceInDim(indices, spec.index_vector_dim, k, k + 1);
    is_hit = builder.Binary(Op::kAnd, is_hit,
                            builder.Compare(Direction::kEq, builder.Iota(type, dims, spec.index_map[k]),
                                            spread(builder.Convert(start, type))));
  }
  return builder.Select(is_hit, ResultsOnArrays(builder, *item.regions[0], {base, spread(item.operands[2])})[0], base);
}

}  // namespace

ir::GraphPtr StridedScattersToSelects(const ir::GraphPtr& graph) {
  const auto is_scatter = [](const ir::Node& node) { return node.op == Op::kScatter; };
  return ir::AnyNode(*graph, is_scatter) ? Rebuild(graph, AsStridedUpdate) : graph;
}

// A scatter of one window is an update of a slice.
Value LowerScatter(ir::Builder& builder, const Rebuilding& item) {
  const auto& spec = item.node.Get<ir::IndexingSpec>();
  const size_t count = item.operands.size() / 2;
  const Value indices = item.operands[count];
  const Dims& dims = item.operands[0]->dims();
  const Dims sizes = kernel::ScatterWindow(spec, std::ssize(dims), item.operands.back()->dims());
  if (Product(sizes) != item.operands.back()->size()) return AsOneHot(builder, item);

  const Value flat = builder.Convert(builder.Reshape(indices, {indices->size()}), S64);
  Values starts(dims.size(), builder.Full(S64, {}, 0));
  Value fits = builder.Full(PRED, {}, 1);
  for (int64 k = 0; k < std::ssize(spec.index_map); ++k) {
    const int64 d = spec.index_map[k];
    starts[d] = builder.Reshape(builder.SliceInDim(flat, 0, k, k + 1), {});
    const Value last = builder.Constant(ScalarFromBits(U64, dims[d] - sizes[d]));
    fits = builder.Binary(Op::kAnd, fits, builder.Compare(Direction::kLe, builder.Bitcast(starts[d], U64), last));
  }
  Values arguments;
  for (size_t i = 0; i < count; ++i)
    arguments.push_back(builder.Emit(Op::kDynamicSlice, Joined({item.operands[i]}, starts), sizes));
  for (size_t i = 0; i < count; ++i) arguments.push_back(builder.Reshape(item.operands[count + 1 + i], sizes));
  const Values combined = ResultsOnArrays(builder, *item.regions[0], arguments);
  return PackEach(builder, count, [&](size_t i) {
    const Value update = builder.Select(builder.Broadcast(fits, sizes), combined[i], arguments[i]);
    return LowerUpdate(builder, Joined({item.operands[i], update}, starts));
  });
}

// An update of nearly everything at a known place is one pass that chooses each element, even if it reads the old ones.
Value LowerUpdate(ir::Builder& builder, const Values& operands) {
  const Value base = operands[0];
  const Value update = operands[1];
  const bool is_fixed = std::all_of(operands.begin() + 2, operands.end(), SplatOf);
  if (!is_fixed || update->size() <= base->size() / 4 * 3 || update->size() < kMinElementsToChoose)
    return builder.Emit(Op::kDynamicUpdateSlice, operands);
  ir::PadSpec pad{.interior = Dims(base->rank())};
  for (int64 d = 0; d < base->rank(); ++d) {
    const int64 room = base->dims()[d] - update->dims()[d];
    pad.low.push_back(kernel::ClampedStart(*SplatOf(operands[2 + d]), room));
    pad.high.push_back(room - pad.low.back());
  }
  return Chosen(builder, base, update, pad, std::identity());
}

}  // namespace ingot::passes
