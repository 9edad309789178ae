#include "ir/loop_states.h"

#include <limits>

#include "ir/counted_loop.h"

namespace ingot::ir {
namespace {

constexpr int kMaxPositionDepth = 4;

Dims UseCounts(const Graph& graph) {
  Dims uses(graph.nodes().size());
  for (Value node : graph.nodes()) {
    for (Value operand : node->operands) ++uses[operand->id];
  }
  return uses;
}

int64 IntegerOf(Value constant) { return ElementAsInteger(*constant->Get<ConstantValue>().literal, 0); }

// The value of a sum or difference of constants and the counter, when that is `count`.
std::optional<__int128_t> PositionAt(Value x, Value counter, __int128_t count, int depth = kMaxPositionDepth) {
  if (x == counter) return count;
  if (x->op == Op::kConstant) return IntegerOf(x);
  if (depth == 0 || (x->op != Op::kAdd && x->op != Op::kSub)) return std::nullopt;
  const std::optional<__int128_t> a = PositionAt(x->operands[0], counter, count, depth - 1);
  const std::optional<__int128_t> b = PositionAt(x->operands[1], counter, count, depth - 1);
  if (!a || !b) return std::nullopt;
  return x->op == Op::kAdd ? *a + *b : *a - *b;
}

}  // namespace

std::vector<bool> WriteOnlyStates(const Node& loop) {
  const Graph& condition = *loop.regions[0];
  const Graph& body = *loop.regions[1];
  const Dims tested = UseCounts(condition);
  const Dims uses = UseCounts(body);
  std::vector<bool> write_only;
  for (Value next : body.results()) {
    const size_t state = write_only.size();
    write_only.push_back(next->op == Op::kDynamicUpdateSlice && next->operands[0] == body.parameters()[state] &&
                         uses[next->operands[0]->id] == 1 && uses[next->id] == 1 &&
                         tested[condition.parameters()[state]->id] == 0 && next->rank() > 0);
  }
  return write_only;
}

std::vector<bool> FilledStates(const Node& loop) {
  const Graph& body = *loop.regions[1];
  std::vector<bool> filled(loop.operands.size());
  const int64 steps = ConstantSteps(*loop.regions[0], body, loop.operands).value_or(0);
  if (steps == 0 || steps > std::numeric_limits<int32>::max()) return filled;
  const CountedLoop counted = AsCountedLoop(*loop.regions[0], body).value();
  const Value counter = body.parameters()[counted.counter];
  if (counter->type() != S32 && counter->type() != S64) return filled;
  const __int128_t start = IntegerOf(loop.operands[counted.counter]);

  const std::vector<bool> write_only = WriteOnlyStates(loop);
  const Values results = body.results();
  for (size_t state = 0; state < filled.size(); ++state) {
    const Node& update = *results[state];
    if (!write_only[state] || update.dims()[0] != steps) continue;
    Dims row = update.dims();
    row[0] = 1;
    // The position is linear in the counter, so it meets every row if it starts at one end and stops at the other.
    const std::optional<__int128_t> first = PositionAt(update.operands[2], counter, start);
    const std::optional<__int128_t> last =
        PositionAt(update.operands[2], counter, start + __int128_t{steps - 1} * counted.stride);
    filled[state] =
        update.operands[1]->dims() == row && ((first == 0 && last == steps - 1) || (first == steps - 1 && last == 0));
  }
  return filled;
}

}  // namespace ingot::ir
