#include "ir/loop_states.h"

#include <limits>

#include "ir/counted_loop.h"
#include "ir/rewrite.h"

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

// counter / divisor % radix * scale
struct Digit {
  int64 divisor = 1;
  int64 radix = 0;
  int64 scale = 1;
};

std::optional<Digit> AsDigit(Value x, Value counter, int64 steps) {
  Digit digit;
  for (const auto& [op, number] :
       {std::pair(Op::kMul, &digit.scale), {Op::kRem, &digit.radix}, {Op::kDiv, &digit.divisor}}) {
    if (x->op != op || x->operands[1]->op != Op::kConstant) continue;
    *number = IntegerOf(x->operands[1]);
    if (*number <= 0 || *number > std::numeric_limits<int32>::max()) return std::nullopt;
    x = x->operands[0];
  }
  if (digit.radix == 0) digit.radix = CeilDiv(steps, digit.divisor);
  return x == counter ? std::optional(digit) : std::nullopt;
}

enum class Coverage : std::uint8_t { kUnknown, kDisjoint, kWhole };

// For an update whose starts are the digits of a counter from 0.
Coverage CoverageByDigits(const Node& update, Value counter, int64 steps) {
  std::vector<Digit> digits;
  bool is_whole = true;
  for (int64 d = 0; d < update.rank(); ++d) {
    const int64 size = update.operands[1]->dims()[d];
    if (size == update.dims()[d]) continue;
    const std::optional<Digit> digit = AsDigit(update.operands[2 + d], counter, steps);
    if (!digit || digit->scale < size || (digit->radix - 1) * digit->scale + size > update.dims()[d] ||
        update.dims()[d] > std::numeric_limits<int32>::max())
      return Coverage::kUnknown;
    is_whole = is_whole && digit->radix * size == update.dims()[d];
    digits.push_back(*digit);
  }
  std::ranges::sort(digits, {}, &Digit::divisor);
  int64 distinct = 1;
  for (const Digit& digit : digits) {
    if (digit.divisor != distinct) return Coverage::kUnknown;
    distinct *= digit.radix;
  }
  if (distinct < steps) return Coverage::kUnknown;
  return is_whole && distinct == steps ? Coverage::kWhole : Coverage::kDisjoint;
}

// How the steps of a loop together write each of its states.
std::vector<Coverage> CoverageOf(const Node& loop) {
  const Graph& body = *loop.regions[1];
  std::vector<Coverage> coverage(loop.operands.size());
  const int64 steps = ConstantSteps(*loop.regions[0], body, loop.operands).value_or(0);
  if (steps == 0 || steps > std::numeric_limits<int32>::max()) return coverage;
  const CountedLoop counted = AsCountedLoop(*loop.regions[0], body).value();
  const Value counter = body.parameters()[counted.counter];
  if (counter->type() != S32 && counter->type() != S64) return coverage;
  const __int128_t start = IntegerOf(loop.operands[counted.counter]);
  const std::vector<bool> write_only = WriteOnlyStates(loop);
  const Values results = body.results();
  for (size_t state = 0; state < coverage.size(); ++state) {
    const Node& update = *results[state];
    if (!write_only[state]) continue;
    if (start == 0 && counted.stride == 1) coverage[state] = CoverageByDigits(update, counter, steps);
    Dims row = update.dims();
    row[0] = 1;
    if (update.dims()[0] != steps || update.operands[1]->dims() != row) continue;
    // The position is linear in the counter, so it meets every row if it starts at one end and stops at the other.
    const std::optional<__int128_t> first = PositionAt(update.operands[2], counter, start);
    const std::optional<__int128_t> last =
        PositionAt(update.operands[2], counter, start + __int128_t{steps - 1} * counted.stride);
    if ((first == 0 && last == steps - 1) || (first == steps - 1 && last == 0)) coverage[state] = Coverage::kWhole;
  }
  return coverage;
}

}  // namespace

std::vector<bool> NeededStates(const Graph& condition, const Graph& body, const Values& users) {
  const Values results = body.results();
  std::vector<bool> needed(results.size());
  std::vector<bool> visited(body.nodes().size());
  Values pending;
  for (Value user : users) {
    if (user->op == Op::kGetTupleElement) {
      pending.push_back(body.parameters()[user->Get<int64>()]);
    } else {
      pending = Joined(std::move(pending), body.parameters());
    }
  }
  for (Value node : condition.nodes()) {
    for (Value used : node == condition.root() ? Joined(node->operands, {node}) : node->operands) {
      if (used->op == Op::kParameter) pending.push_back(body.parameters()[used->parameter_number()]);
    }
  }
  std::ranges::copy_if(body.nodes(), std::back_inserter(pending), &Node::HasEffects);
  while (!pending.empty()) {
    const Value node = pending.back();
    pending.pop_back();
    if (visited[node->id]) continue;
    visited[node->id] = true;
    pending.insert(pending.end(), node->operands.begin(), node->operands.end());
    if (node->op != Op::kParameter) continue;
    needed[node->parameter_number()] = true;
    pending.push_back(results[node->parameter_number()]);
  }
  return needed;
}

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
  std::vector<bool> filled;
  for (const Coverage coverage : CoverageOf(loop)) filled.push_back(coverage == Coverage::kWhole);
  return filled;
}

bool HasIndependentSteps(const Node& loop) {
  if (std::holds_alternative<IndependentSteps>(loop.attributes)) return true;
  const Graph& body = *loop.regions[1];
  const std::vector<Coverage> coverage = CoverageOf(loop);
  if (std::ranges::count(coverage, Coverage::kUnknown) == std::ssize(coverage)) return false;
  const size_t counter = AsCountedLoop(*loop.regions[0], body).value().counter;
  const Values results = body.results();
  for (size_t state = 0; state < results.size(); ++state) {
    if (state != counter && results[state] != body.parameters()[state] && coverage[state] == Coverage::kUnknown)
      return false;
  }
  return !loop.HasEffects() && !AnyNode(body, [](const Node& node) { return node.op == Op::kHostCall; });
}

}  // namespace ingot::ir
