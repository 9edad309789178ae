// Identities of element-wise ops.
#include <cmath>
#include <limits>

#include "passes/simplify/simplifier.h"

namespace ingot::passes {
namespace {

using ir::Op;
using ir::Value;

bool IsAllOnes(Value value) {
  const Literal* splat = SplatOf(value);
  return splat != nullptr && ElementBits(*splat, 0) == InfoOf(value->type()).mask();
}

// Whether it holds the values of a 16-bit float type unchanged.
bool IsWidenedFrom(Value x, PrimitiveType type) {
  return x->op == Op::kConvert && x->operands[0]->type() == type && (type == F16 || type == BF16) &&
         (x->type() == F32 || x->type() == F64);
}

// x op c, or for an op that commutes c op x.
Value WithConstant(ir::Builder& builder, Op op, Value x, Value c) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const bool is_float = IsFloat(x->type());
  switch (op) {
    case Op::kAdd:
      // So that a loop that takes two steps at a time is still a counted one.
      if (IsInteger(x->type()) && x->rank() == 0 && x->op == op && SplatOf(x->operands[1]) != nullptr)
        return builder.Binary(op, x->operands[0], builder.Binary(op, x->operands[1], c));
      return IsFilledWith(c, -0.0) ? x : nullptr;
    case Op::kSub:
    case Op::kXor:
    case Op::kShiftLeft:
    case Op::kShiftRightLogical:
    case Op::kShiftRightArithmetic: return IsFilledWith(c, 0) ? x : nullptr;
    case Op::kMul: return IsFilledWith(c, 1) ? x : !is_float && IsFilledWith(c, 0) ? c : nullptr;
    case Op::kMax: return IsFilledWith(c, -kInfinity) ? x : nullptr;
    case Op::kMin: return IsFilledWith(c, kInfinity) ? x : nullptr;
    case Op::kAnd: return IsAllOnes(c) ? x : IsFilledWith(c, 0) ? c : nullptr;
    case Op::kOr: return IsFilledWith(c, 0) ? x : IsAllOnes(c) ? c : nullptr;
    case Op::kPow: return IsFilledWith(c, 1) ? x : IsFilledWith(c, 2) ? builder.Binary(Op::kMul, x, x) : nullptr;
    case Op::kDiv: {
      if (IsFilledWith(c, 1)) return x;
      if (!is_float) return nullptr;
      // Only a power of two has an exact reciprocal.
      const double divisor = ElementAsDouble(*SplatOf(c), 0);
      int exponent = 0;
      const bool exact = std::abs(std::frexp(divisor, &exponent)) == 0.5 && std::isfinite(1 / divisor) &&
                         ElementAsDouble(ScalarLiteral(x->type(), 1 / divisor), 0) == 1 / divisor;
      return exact ? builder.Binary(Op::kMul, x, builder.FullLike(x, 1 / divisor)) : nullptr;
    }
    default: return nullptr;
  }
}

// Works on the dimensions that some operand really has, and broadcasts the result.
Value BeforeBroadcast(ir::Builder& builder, const ir::Node& node) {
  Dims used;
  for (Value operand : node.operands) {
    if (operand->op != Op::kBroadcast) return nullptr;
    for (int64 d : operand->Get<ir::BroadcastSpec>().mapping) {
      if (!Contains(used, d)) used.push_back(d);
    }
  }
  if (std::ssize(used) == node.rank()) return nullptr;
  std::ranges::sort(used);
  ir::Values smaller;
  for (Value operand : node.operands) {
    Dims mapping = operand->Get<ir::BroadcastSpec>().mapping;
    for (int64& d : mapping) d = std::ranges::find(used, d) - used.begin();
    smaller.push_back(builder.Broadcast(operand->operands[0], Pick(node.dims(), used), std::move(mapping)));
  }
  return builder.Broadcast(builder.Emit(node.op, std::move(smaller), node.attributes), node.dims(), used);
}

}  // namespace

Value SimplifyElementwise(ir::Builder& builder, const ir::Node& node) {
  if (!ir::IsElementwise(node.op) && node.op != Op::kBitcast) return nullptr;
  const ir::Values& x = node.operands;
  if (IsComplex(node.type()) || IsComplex(x.back()->type())) return nullptr;  // the rules are for real numbers
  switch (node.op) {
    case Op::kReal: return x[0];
    case Op::kImag: return builder.FullLike(x[0], 0);
    case Op::kConvert:
    case Op::kBitcast:
      if (x[0]->type() == node.type()) return x[0];
      if (node.op == Op::kConvert && IsWidenedFrom(x[0], node.type())) return x[0]->operands[0];
      break;
    case Op::kNeg:
    case Op::kNot:
      if (x[0]->op == node.op && InfoOf(node.type()).format.has_sign) return x[0]->operands[0];
      break;
    case Op::kSelect:
      if (x[1] == x[2] || IsFilledWith(x[0], 1)) return x[1];
      if (IsFilledWith(x[0], 0)) return x[2];
      break;
    default: break;
  }
  for (size_t side = 0; x.size() == 2 && side < (ir::IsCommutative(node.op) ? 2U : 1U); ++side) {
    if (SplatOf(x[1 - side]) == nullptr) continue;
    if (const Value simpler = WithConstant(builder, node.op, x[side], x[1 - side])) return simpler;
  }
  return BeforeBroadcast(builder, node);
}

}  // namespace ingot::passes
