#include "ir/accumulation.h"

#include "ir/rewrite.h"

namespace ingot::ir {
namespace {

// Whether the node means the same in a wider type.
bool IsWidenable(const Node& node) {
  switch (node.op) {
    case Op::kParameter: return !node.shape.is_tuple();
    case Op::kConstant:
    case Op::kBroadcast:
    case Op::kReshape:
    case Op::kTuple:
    case Op::kGetTupleElement:
    case Op::kCall: return true;
    default: return IsElementwise(node.op) && node.op != Op::kNextAfter;
  }
}

// So few steps of a user's own combiner lose little, and are rounded as it is written.
constexpr int64 kLongestNarrowChain = 16;

int64 ChainOf(const Node& reduction) {
  const Dims& dims = reduction.operands[0]->dims();
  if (reduction.op == Op::kReduce) return Product(Pick(dims, reduction.Get<Dims>()));
  if (reduction.op == Op::kScan) return dims[reduction.Get<ScanSpec>().dimension];
  int64 cells = 1;
  for (const WindowDimension& dimension : reduction.Get<Window>()) cells *= dimension.size;
  return cells;
}

bool HoldsNarrowFloats(Value value) { return IsNarrowFloat(value->type()); }

}  // namespace

bool Rounds(const Graph& combiner) {
  return AnyNode(combiner, [](const Node& node) {
    const bool is_arithmetic = node.op == Op::kAdd || node.op == Op::kSub || node.op == Op::kMul ||
                               node.op == Op::kDiv || node.op == Op::kFma || node.op == Op::kSqrt;
    return IsInexact(node.type()) && (is_arithmetic || !InfoOf(node.op).exact);
  });
}

bool AccumulatesInF32(const Node& node) {
  const bool is_reduction = node.op == Op::kReduce || node.op == Op::kReduceWindow || node.op == Op::kScan ||
                            node.op == Op::kSelectAndScatter;
  if (!is_reduction && node.op != Op::kScatter) return false;
  // A scatter's other combiners apply a function to the old element, and accumulate nothing.
  if (!BinaryOpOf(*node.regions.back()) && (!is_reduction || ChainOf(node) <= kLongestNarrowChain)) return false;
  const auto is_rigid = [](const GraphPtr& region) { return AnyNode(*region, std::not_fn(IsWidenable)); };
  return std::ranges::any_of(node.operands, HoldsNarrowFloats) && Rounds(*node.regions.back()) &&
         std::ranges::none_of(node.regions, is_rigid);
}

Value InF32(Builder& builder, const Node& node, Values operands) {
  for (Value& operand : operands) operand = HoldsNarrowFloats(operand) ? builder.Convert(operand, F32) : operand;
  std::vector<GraphPtr> regions;
  for (const GraphPtr& region : node.regions) regions.push_back(WidenedCombiner(region));
  const std::vector<Shape> shapes = Leaves(node.shape);
  Values results =
      builder.Unpack(builder.Emit(node.op, std::move(operands), node.attributes, regions), std::ssize(shapes));
  for (size_t i = 0; i < results.size(); ++i) results[i] = builder.Convert(results[i], shapes[i].element_type());
  return builder.Pack(std::move(results));
}

GraphPtr WidenedCombiner(const GraphPtr& combiner) {
  return Rewrite(combiner, [](Builder& builder, const Node& node, const Values& operands, const auto&) -> Value {
    if (!HoldsNarrowFloats(&node)) return nullptr;
    switch (node.op) {
      case Op::kParameter:
        return builder.Emit(node.op, {}, ParameterInfo{node.parameter_number(), ArrayShape(F32, node.dims())});
      case Op::kConstant: return builder.Convert(builder.Emit(node.op, {}, node.attributes), F32);
      case Op::kConvert: return builder.Convert(operands[0], F32);
      default: return nullptr;
    }
  });
}

}  // namespace ingot::ir
