#include "ir/counted_loop.h"

namespace ingot::ir {
namespace {

const Literal* IfConstant(Value value) {
  return value->op == Op::kConstant ? value->Get<ConstantValue>().literal.get() : nullptr;
}

__int128_t Exactly(const Literal& scalar) {
  const int64 value = ElementAsInteger(scalar, 0);
  return IsUnsigned(scalar.shape().element_type()) ? __int128_t{static_cast<uint64>(value)} : value;
}

}  // namespace

std::optional<int64> CountedLoop::Steps(const Literal& start, const Literal& bound_value) const {
  const __int128_t step = stride > 0 ? stride : -__int128_t{stride};
  const __int128_t distance =
      (Exactly(bound_value) - Exactly(start)) * (stride > 0 ? 1 : -1) + (includes_bound ? 1 : 0);
  const __int128_t steps = distance <= 0 ? 0 : (distance + step - 1) / step;
  const __int128_t end = Exactly(start) + steps * stride;
  const PrimitiveType type = start.shape().element_type();
  if (end > Exactly(HighestValue(type)) || end < Exactly(LowestValue(type)) || steps != static_cast<int64>(steps))
    return std::nullopt;
  return static_cast<int64>(steps);
}

std::optional<CountedLoop> AsCountedLoop(const Graph& condition, const Graph& body) {
  const Node& test = *condition.root();
  if (test.op != Op::kCompare || condition.has_effects()) return std::nullopt;
  const Value state = test.operands[0];
  const Value bound = test.operands[1];
  if (state->op != Op::kParameter || !(IsSigned(state->type()) || IsUnsigned(state->type()))) return std::nullopt;
  const Values results = body.results();
  if (bound->op == Op::kParameter) {
    const int64 number = bound->parameter_number();
    if (results[number] != body.parameters()[number]) return std::nullopt;
  } else if (bound->op != Op::kConstant) {
    return std::nullopt;
  }

  const int64 counter = state->parameter_number();
  const Node& next = *results[counter];
  if (next.op != Op::kAdd || next.operands[0] != body.parameters()[counter] || IfConstant(next.operands[1]) == nullptr)
    return std::nullopt;
  const int64 stride = ElementAsInteger(*IfConstant(next.operands[1]), 0);
  const Direction direction = test.Get<Comparison>().direction;
  const bool rises = stride > 0 && (direction == Direction::kLt || direction == Direction::kLe);
  const bool falls = stride < 0 && (direction == Direction::kGt || direction == Direction::kGe);
  if (!rises && !falls) return std::nullopt;
  return CountedLoop{counter, bound, stride, direction == Direction::kLe || direction == Direction::kGe};
}

std::optional<int64> ConstantSteps(const Graph& condition, const Graph& body, const Values& initial) {
  const std::optional<CountedLoop> loop = AsCountedLoop(condition, body);
  if (!loop || IfConstant(initial[loop->counter]) == nullptr || IfConstant(loop->bound) == nullptr) return std::nullopt;
  return loop->Steps(*IfConstant(initial[loop->counter]), *IfConstant(loop->bound));
}

}  // namespace ingot::ir
