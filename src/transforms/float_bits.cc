// Integers have no derivative, so a float that is taken apart and put together as bits would silently count as a
// constant. This follows a float's lowest bit: a result that lacks it is a step function, and any other varies.
#include <unordered_map>

#include "ir/rewrite.h"
#include "transforms/normalize.h"

namespace ingot::transforms {
namespace {

struct LowestBits {
  uint64 mask = 0;  // the bits that depend on them
  Values sources = {};
};

constexpr uint64 kAllBits = ~uint64{0};

// The mask of an integer node, given that of all its operands together.
uint64 MaskAfter(const ir::Node& node, const Values& operands, uint64 mask) {
  const auto constant = [&](size_t i) {
    const Literal* splat = passes::SplatOf(operands[i]);
    return splat != nullptr ? ElementBits(*splat, 0) : kAllBits;
  };
  switch (node.op) {
    case Op::kAnd:
      return mask == kAllBits && (constant(0) & constant(1) & 1) == 0 ? 0 : mask & constant(0) & constant(1);
    case Op::kShiftRightLogical:
    case Op::kShiftRightArithmetic: return mask == 1 && constant(1) != kAllBits && constant(1) > 0 ? 0 : kAllBits;
    case Op::kBitcast: return node.dims() == operands[0]->dims() ? mask : kAllBits;
    case Op::kOr:
    case Op::kXor:
    case Op::kSelect: return mask;
    default: return kAllBits;
  }
}

// If only the sign and the exponent differ, as in frexp and ldexp, y is a multiple of x. Otherwise nothing is known.
Expr SlopeFromBits(Expr x, Expr y) {
  const auto mantissa = [](Expr a) {
    const TypeInfo& type = InfoOf(a->type());
    return ops::Bitcast(a, BitsTypeOf(a->type()).value()) << (type.bits - type.format.mantissa_bits);
  };
  const Expr is_multiple = Equal(mantissa(x), mantissa(y)) | Equal(y, 0);
  return Stopped(Where(is_multiple, y / x, std::numeric_limits<double>::quiet_NaN()));
}

// The same value, with its dependence on the sources in the open.
Expr Dependent(Expr y, const Values& sources) {
  Builder& builder = *y.builder;
  const Exprs operands = Joined({y}, ops::ExprsOf(builder, sources));
  const auto first = [&](const std::string& name) {
    return MakeGraph(name, builder.location(), ShapesOf(operands),
                     [](Builder&, const Exprs& x) { return Sublist(x, 0, 1); });
  };
  ir::Derivative derivative{ir::DerivativeKind::kRefused,
                            first("it is put together from the bits of a number that varies"), std::ssize(operands)};
  if (sources.size() == 1 && y->shape == sources[0]->shape && IsFloat(y->type())) {
    derivative.kind = ir::DerivativeKind::kForwardRule;
    derivative.rule = MakeGraph("scale", builder.location(), std::vector(5, y->shape),
                                [](Builder&, const Exprs& x) -> Exprs { return {x[4] * SlopeFromBits(x[1], x[2])}; });
  }
  return Called(builder, first("bits"), operands, derivative)[0];
}

bool ReadsFloatBits(const ir::Node& node) { return node.op == Op::kBitcast && IsInexact(node.operands[0]->type()); }

}  // namespace

GraphPtr WithFloatBitsFollowed(const GraphPtr& graph) {
  if (!ir::AnyNode(*graph, ReadsFloatBits)) return graph;
  std::unordered_map<Value, LowestBits> known;  // by new node
  return ir::Rewrite(
      graph, [&](Builder& builder, const ir::Node& node, const Values& operands, const ops::Regions& regions) -> Value {
        LowestBits bits;
        if (ReadsFloatBits(node)) bits = {1, {operands[0]}};
        for (const Value operand : operands) {
          const auto found = known.find(operand);
          if (found == known.end()) continue;
          bits.mask |= found->second.mask;
          for (const Value source : found->second.sources) {
            if (std::ranges::count(bits.sources, source) == 0) bits.sources.push_back(source);
          }
        }
        // A tuple may be a loop's, whose integers could hold anything.
        if (bits.mask == 0 || !(node.shape.is_tuple() || IsInteger(node.type()) || node.op == Op::kBitcast))
          return nullptr;
        const Value copy = builder.Emit(node.op, operands, node.attributes, regions);
        if (!node.shape.is_tuple() && IsInexact(node.type())) return Dependent({builder, copy}, bits.sources);
        bits.mask = MaskAfter(node, operands, bits.mask);
        if (bits.mask != 0) known[copy] = std::move(bits);
        return copy;
      });
}

}  // namespace ingot::transforms
