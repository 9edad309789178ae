// Scatters, sorts and selections that have a cheaper form.
#include "kernel/combiner.h"
#include "kernel/element.h"
#include "passes/lower/lower.h"

namespace ingot::passes {
namespace {

using ir::Direction;
using ir::Op;
using ir::Value;
using ir::Values;

// Selection inserts into a sorted list, which beats sorting only while that is short.
constexpr int64 kMaxSelected = 128;

ir::GraphPtr OrderByFirst(const Values& operands, ir::Comparison comparison) {
  ir::Builder builder("by_key");
  Values parameters;
  for (Value operand : operands) {
    for (int side = 0; side < 2; ++side) parameters.push_back(builder.Parameter(ArrayShape(operand->type())));
  }
  return builder.Finish(builder.Emit(Op::kCompare, {parameters[0], parameters[1]}, comparison));
}

// Whether the comparator is key(a) < key(b), or >, for one function `key`. Sharing makes equal expressions one node.
bool ComparesKeys(const ir::Graph& comparator) {
  const ir::Node& root = *comparator.root();
  if (root.op != Op::kCompare) return false;
  Simplifier scratch("keys");
  Values in_order;
  Values swapped;
  Values doubled;
  for (size_t i = 0; i < comparator.parameters().size(); i += 2) {
    const Value a = scratch.Parameter(comparator.parameters()[i]->shape);
    const Value b = scratch.Parameter(a->shape);
    in_order.insert(in_order.end(), {a, b});
    swapped.insert(swapped.end(), {b, a});
    doubled.insert(doubled.end(), {a, a});
  }
  const auto side = [&](const Values& arguments, int operand) {
    return ApplyToArrays(scratch, comparator, arguments)[root.operands[operand]->id];
  };
  const Value key = side(in_order, 0);
  return key == side(swapped, 1) && key == side(doubled, 0);
}

}  // namespace

// A scatter of one window is an update of a slice.
Value LowerScatter(ir::Builder& builder, const Rebuilding& item) {
  const auto& spec = item.node.Get<ir::IndexingSpec>();
  const size_t count = item.operands.size() / 2;
  const Value indices = item.operands[count];
  const Dims& dims = item.operands[0]->dims();
  const Dims sizes = kernel::ScatterWindow(spec, std::ssize(dims), item.operands.back()->dims());
  if (Product(sizes) != item.operands.back()->size()) return nullptr;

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
    return builder.Emit(Op::kDynamicUpdateSlice, Joined({item.operands[i], update}, starts));
  });
}

// Computes a comparator's key once for each element, so that the back end can sort by its bits.
Value LowerSort(ir::Builder& builder, const Rebuilding& item) {
  const ir::Graph& comparator = *item.regions[0];
  if (kernel::DescendsByFirstKey(comparator) || !ComparesKeys(comparator)) return nullptr;
  Values doubled;
  for (Value operand : item.operands) doubled.insert(doubled.end(), {operand, operand});
  const Value key = ApplyToArrays(builder, comparator, doubled)[comparator.root()->operands[0]->id];
  const Values operands = Joined({key}, item.operands);
  const ir::GraphPtr by_key = OrderByFirst(operands, comparator.root()->Get<ir::Comparison>());
  if (!kernel::DescendsByFirstKey(*by_key)) return nullptr;
  const Value sorted = builder.Emit(Op::kSort, operands, item.node.attributes, {by_key});
  return PackEach(builder, item.operands.size(),
                  [&](size_t i) { return builder.Element(sorted, static_cast<int64>(i) + 1); });
}

Value LowerTopK(ir::Builder& builder, const Rebuilding& item) {
  const Value x = item.operands[0];
  const int64 k = item.node.Get<int64>();
  if (k <= kMaxSelected) return nullptr;
  const int64 last = x->rank() - 1;
  const Values operands = {x, builder.Iota(S32, x->dims(), last)};
  const Value sorted =
      builder.Emit(Op::kSort, operands, last, {OrderByFirst(operands, {Direction::kGt, IsFloat(x->type())})});
  return PackEach(builder, 2, [&](size_t i) {
    return builder.SliceInDim(builder.Element(sorted, static_cast<int64>(i)), last, 0, k);
  });
}

}  // namespace ingot::passes
