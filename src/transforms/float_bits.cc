// Integers have no derivative, so a float that is taken apart and put together as bits would silently count as a
// constant. This follows the bits of mantissas, through which the result does vary, back to a float.
#include <unordered_map>

#include "ir/rewrite.h"
#include "transforms/normalize.h"

namespace ingot::transforms {
namespace {

struct MantissaBits {
  uint64 mask = 0;  // the bits that vary with them
  Values sources = {};
  bool is_intact = false;  // whether they are one float's whole mantissa, in its place
};

constexpr uint64 kAllBits = ~uint64{0};

uint64 MantissaOf(PrimitiveType type) {
  return IsComplex(type) ? kAllBits : (uint64{1} << InfoOf(type).format.mantissa_bits) - 1;
}

// Of an integer node, given those of all its operands together.
MantissaBits Passed(const ir::Node& node, const Values& operands, MantissaBits bits) {
  const Literal* splat = nullptr;
  for (const Value operand : operands) splat = splat != nullptr ? splat : passes::SplatOf(operand);
  const bool has_constant = operands.size() == 2 && splat != nullptr;
  const uint64 constant = has_constant ? ElementBits(*splat, 0) : 0;
  const bool is_right_shift = node.op == Op::kShiftRightLogical || node.op == Op::kShiftRightArithmetic;
  const uint64 before = bits.mask;
  if (has_constant && node.op == Op::kAnd) {
    bits.mask &= constant;
  } else if (has_constant && (node.op == Op::kOr || node.op == Op::kXor)) {
    bits.is_intact = bits.is_intact && (before & constant) == 0;
  } else if (has_constant && is_right_shift && passes::SplatOf(operands[1]) != nullptr && before != kAllBits) {
    bits.mask = constant < 64 ? before >> constant : 0;
  } else {
    bits.mask = kAllBits;
  }
  bits.is_intact = bits.is_intact && bits.mask == before;
  return bits;
}

// The same value, with its dependence on the sources in the open.
Expr Dependent(Expr y, const MantissaBits& bits) {
  Builder& builder = *y.builder;
  const Exprs operands = Joined({y}, ops::ExprsOf(builder, bits.sources));
  const auto first = [&](const std::string& name) {
    return MakeGraph(name, builder.location(), ShapesOf(operands),
                     [](Builder&, const Exprs& x) { return Sublist(x, 0, 1); });
  };
  const int64 count = std::ssize(operands);
  if (!bits.is_intact || y->shape != bits.sources[0]->shape) {
    const GraphPtr reason = first("it is put together from the bits of a number that varies");
    return Called(builder, first("bits"), operands, {ir::DerivativeKind::kRefused, reason, count})[0];
  }
  // Only the sign and the exponent differ, as in frexp, so it is a multiple of its source.
  const GraphPtr rule = MakeGraph(
      "scale", builder.location(), std::vector(5, y->shape),
      [](Builder&, const Exprs& x) -> Exprs { return {x[4] * Stopped(Where(Equal(x[1], 0), 0, x[2] / x[1]))}; });
  return Called(builder, first("bits"), operands, {ir::DerivativeKind::kForwardRule, rule, count})[0];
}

bool ReadsFloatBits(const ir::Node& node) { return node.op == Op::kBitcast && HasDerivative(node.operands[0]->type()); }

}  // namespace

GraphPtr WithFloatBitsFollowed(const GraphPtr& graph) {
  if (!ir::AnyNode(*graph, ReadsFloatBits)) return graph;
  std::unordered_map<Value, MantissaBits> known;  // by new node
  return ir::Rewrite(
      graph, [&](Builder& builder, const ir::Node& node, const Values& operands, const ops::Regions& regions) -> Value {
        MantissaBits bits;
        for (const Value operand : operands) {
          const auto found = known.find(operand);
          if (found == known.end()) continue;
          bits.is_intact = bits.mask == 0 && found->second.is_intact;
          bits.mask |= found->second.mask;
          for (const Value source : found->second.sources) {
            if (std::ranges::count(bits.sources, source) == 0) bits.sources.push_back(source);
          }
        }
        const bool is_reshaped = node.op == Op::kBitcast && node.dims() != operands[0]->dims();
        if (ReadsFloatBits(node)) bits = {MantissaOf(operands[0]->type()), {operands[0]}, true};
        if (is_reshaped && bits.mask != 0) bits = {kAllBits, bits.sources};
        // A tuple may be a loop's, whose integers could hold anything.
        const bool passes = node.shape.is_tuple() || IsInteger(node.type()) || node.op == Op::kBitcast;
        if (bits.mask == 0 || !passes) return nullptr;
        const Value copy = builder.Emit(node.op, operands, node.attributes, regions);
        if (!node.shape.is_tuple() && HasDerivative(node.type())) return Dependent({builder, copy}, bits);
        if (node.op != Op::kBitcast) bits = Passed(node, operands, std::move(bits));
        if (bits.mask != 0) known[copy] = std::move(bits);
        return copy;
      });
}

}  // namespace ingot::transforms
