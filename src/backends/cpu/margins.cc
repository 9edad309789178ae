#include "backends/cpu/margins.h"

namespace ingot::cpu {
namespace {

// No lane has less.
Index LeastLane(const Index& index) {
  const Index varying = index.VaryingPart();
  return index - varying + varying.min();
}

// The first coordinate that is in the margin.
Value MarginStart(Scope& scope, const plan::Margin& margin) {
  const Value extent = scope.ScalarArgument(margin.extent);
  return margin.unit == 1 ? extent : Apply(kernel::Opcode::kUDiv, {extent + (margin.unit - 1), margin.unit});
}

}  // namespace

Index CoordinateOf(const plan::Margin& margin, const Indices& point) {
  return point[margin.axis] / margin.stride % margin.size;
}

plan::Margins Trailing(const plan::Margins& margins, const Dims& domain, const Dims& group) {
  plan::Margins trailing;
  for (const plan::Margin& margin : margins) {
    const auto outermost = std::ranges::find_if(group, [&](int64 axis) { return domain[axis] > 1; });
    if (!Contains(group, margin.axis) ||
        (margin.axis == *outermost && margin.stride * margin.size == domain[margin.axis]))
      trailing.push_back(margin);
  }
  return trailing;
}

void UnlessIdle(Scope& scope, const plan::Margins& margins, std::span<const Indices> points,
                const std::function<void()>& body) {
  if (margins.empty() || scope.is_inlined()) return body();
  kernel::Builder& b = scope.builder();
  Value is_needed = b.Bool(true);
  for (const plan::Margin& margin : margins) {
    Indices least;
    for (const Indices& point : points) {
      const Index own = LeastLane(CoordinateOf(margin, point));
      const auto near = std::ranges::find_if(least, [&](const Index& other) { return (other - own).is_constant(); });
      if (near == least.end()) {
        least.push_back(own);
      } else if (own.constant() < near->constant()) {
        *near = own;
      }
    }
    if (std::ranges::any_of(least, [](const Index& each) { return each.max() <= 0; })) continue;
    Value any = b.Bool(false);
    for (const Index& each : least) any = any | (EmitIndex(b, each) < MarginStart(scope, margin));
    is_needed = is_needed & any;
  }
  b.If(is_needed, body);
}

Value StepsBefore(Scope& scope, const plan::Margin& margin, const Index& first, int64 step) {
  const Value left = Max(MarginStart(scope, margin) - EmitIndex(scope.builder(), LeastLane(first)), 0);
  return step == 1 ? left : Apply(kernel::Opcode::kUDiv, {left + (step - 1), step});
}

}  // namespace ingot::cpu
