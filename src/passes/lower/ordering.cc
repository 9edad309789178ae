// Sorts and selections that have a cheaper form.
#include "ir/combiner.h"
#include "passes/lower/lower.h"

namespace ingot::passes {
namespace {

using ir::Direction;
using ir::Op;
using ir::Value;
using ir::Values;

// Selection keeps a heap, which beats sorting only while most elements are passed over.
constexpr int64 kMinLengthPerSelected = 16;
constexpr int64 kMinLengthToSelect = 128;
constexpr int64 kMostSelectedByGroup = 1024;
// In the time that a group takes for a row of this length, the whole device sorts one.
constexpr int64 kLongestRowForGroup = 1 << 19;

// Takes a comparator apart into comparisons key(a) < key(b), or >. Sharing makes equal expressions one node.
class KeyFinder {
 public:
  explicit KeyFinder(const ir::Graph& comparator) {
    Values in_order;
    Values swapped;
    Values doubled;
    for (size_t i = 0; i < comparator.parameters().size(); i += 2) {
      const Value a = scratch_.Parameter(comparator.parameters()[i]->shape);
      const Value b = scratch_.Parameter(a->shape);
      in_order.insert(in_order.end(), {a, b});
      swapped.insert(swapped.end(), {b, a});
      doubled.insert(doubled.end(), {a, a});
    }
    in_order_ = ApplyToArrays(scratch_, comparator, in_order);
    swapped_ = ApplyToArrays(scratch_, comparator, swapped);
    doubled_ = ApplyToArrays(scratch_, comparator, doubled);
  }

  // The comparisons of `less | (equal & (less | ...))`, most significant first. Empty for any other comparator.
  Values Find(Value test) const {
    Values found;
    for (; test->op == Op::kOr; test = test->operands[1]->operands[1]) {
      const Value tie = test->operands[1];
      if (!OrdersByKey(test->operands[0]) || tie->op != Op::kAnd || !IsTieOf(tie->operands[0], test->operands[0]))
        return {};
      found.push_back(test->operands[0]);
    }
    return OrdersByKey(test) ? Joined(found, {test}) : Values();
  }

 private:
  bool OrdersByKey(Value test) const {
    if (test->op != Op::kCompare) return false;
    const Value key = in_order_[test->operands[0]->id];
    return key == swapped_[test->operands[1]->id] && key == doubled_[test->operands[0]->id] &&
           ir::DescendsByFirstKey(*OrderByFirst({key}, test->Get<ir::Comparison>())).has_value();
  }

  bool IsTieOf(Value equal, Value less) const {
    const auto same_side = [&](int i) { return in_order_[equal->operands[i]->id] == in_order_[less->operands[i]->id]; };
    return equal->op == Op::kCompare &&
           equal->Get<ir::Comparison>() == ir::Comparison{Direction::kEq, less->Get<ir::Comparison>().total_order} &&
           same_side(0) && same_side(1);
  }

  Simplifier scratch_{"keys"};
  Values in_order_;  // the comparator's nodes for (a, b)
  Values swapped_;   // for (b, a)
  Values doubled_;   // for (a, a)
};

}  // namespace

ir::GraphPtr OrderByFirst(const Values& operands, ir::Comparison comparison) {
  ir::Builder builder("by_key");
  Values parameters;
  for (Value operand : operands) {
    for (int side = 0; side < 2; ++side) parameters.push_back(builder.Parameter(ArrayShape(operand->type())));
  }
  return builder.Finish(builder.Emit(Op::kCompare, {parameters[0], parameters[1]}, comparison));
}

// Computes each key once for each element, so that the back end can sort by its bits. Several keys are stable sorts in
// turn, from the least significant.
Value LowerSort(ir::Builder& builder, const Rebuilding& item) {
  const ir::Graph& comparator = *item.regions[0];
  if (ir::DescendsByFirstKey(comparator)) return nullptr;
  const Values tests = KeyFinder(comparator).Find(comparator.root());
  if (tests.empty()) return nullptr;
  Values arrays = item.operands;
  for (auto test = tests.rbegin(); test != tests.rend(); ++test) {
    Values doubled;
    for (Value array : arrays) doubled.insert(doubled.end(), {array, array});
    const Values operands = Joined({ApplyToArrays(builder, comparator, doubled)[(*test)->operands[0]->id]}, arrays);
    const Value sorted = builder.Emit(Op::kSort, operands, item.node.attributes,
                                      {OrderByFirst(operands, (*test)->Get<ir::Comparison>())});
    for (int64 i = 0; i < std::ssize(arrays); ++i) arrays[i] = builder.Element(sorted, i + 1);
  }
  return builder.Pack(std::move(arrays));
}

Value LowerTopK(ir::Builder& builder, const Rebuilding& item, const target::Target& target) {
  const Value x = item.operands[0];
  const int64 k = item.node.Get<int64>();
  const int64 length = x->dims().back();
  // On a GPU one group takes a row, with a key and its position in one word, and what it selects in shared memory.
  const bool fits_groups = target.has_warps && ByteWidth(x->type()) <= 4 && k <= kMostSelectedByGroup &&
                           length / kLongestRowForGroup <= x->size() / std::max<int64>(length, 1);
  if ((target.has_vectors() || fits_groups) && length >= std::max(kMinLengthToSelect, kMinLengthPerSelected * k))
    return nullptr;
  const int64 last = x->rank() - 1;
  const Values operands = {x, builder.Iota(S32, x->dims(), last)};
  const Value sorted =
      builder.Emit(Op::kSort, operands, last, {OrderByFirst(operands, {Direction::kGt, IsFloat(x->type())})});
  return PackEach(builder, 2, [&](size_t i) {
    return builder.SliceInDim(builder.Element(sorted, static_cast<int64>(i)), last, 0, k);
  });
}

}  // namespace ingot::passes
