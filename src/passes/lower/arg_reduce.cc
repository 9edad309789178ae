// Argmax and argmin of long rows, as two plain reductions whose elements may be taken in any order.
#include <cmath>

#include "passes/lower/lower.h"

namespace ingot::passes {
namespace {

using ir::Direction;
using ir::Op;
using ir::Value;
using ir::Values;

constexpr int64 kMinLength = 128;

// Whether the combiner (value, position, value, position) only compares like with like and chooses among its inputs.
// Its result then depends on nothing but their order.
bool DependsOnlyOnOrder(const ir::Graph& combiner) {
  const auto kind = [](Value x) { return x->op == Op::kParameter ? x->parameter_number() % 2 : -1; };
  return std::ranges::all_of(combiner.nodes(), [&](Value node) {
    if (node->op == Op::kCompare) {
      return !node->Get<ir::Comparison>().total_order && kind(node->operands[0]) >= 0 &&
             kind(node->operands[0]) == kind(node->operands[1]);
    }
    const bool is_logic = node->op == Op::kAnd || node->op == Op::kOr || node->op == Op::kNot;
    return is_logic ? node->type() == PRED
                    : node->op == Op::kParameter || node->op == Op::kSelect || node->op == Op::kTuple;
  });
}

// Whether the combiner keeps the first NaN, or else the most extreme value with the lowest position. Tries every order.
bool FindsFirst(const ir::Graph& combiner, Op extreme, PrimitiveType type, PrimitiveType position_type) {
  const std::vector<double> values = IsFloat(type) ? std::vector<double>{1, 2, NAN} : std::vector<double>{1, 2};
  Simplifier folder("cases");
  for (const double held : values) {
    for (const double next : values) {
      for (const double next_at : {3, 4, 5}) {
        const bool keeps =
            std::isnan(held) || (extreme == Op::kMax ? held > next : held < next) || (held == next && next_at > 4);
        const Values inputs = {folder.Full(type, {}, held), folder.Full(position_type, {}, 4),
                               folder.Full(type, {}, next), folder.Full(position_type, {}, next_at)};
        const Values found = ResultsOnArrays(folder, combiner, inputs);
        if (found[0] != inputs[keeps ? 0 : 2] || found[1] != inputs[keeps ? 1 : 3]) return false;
      }
    }
  }
  return true;
}

}  // namespace

Value LowerArgReduce(ir::Builder& builder, const Rebuilding& item) {
  const Values& operands = item.operands;
  if (operands.size() != 4) return nullptr;
  const Value x = operands[0];
  const Value positions = operands[1];
  const Dims last = {x->rank() - 1};
  if (item.node.Get<Dims>() != last || x->dims().back() < kMinLength || x->size() == 0) return nullptr;
  if (positions->op != Op::kIota || positions->Get<ir::IotaSpec>().dimension != last[0]) return nullptr;
  if ((positions->type() != S32 && positions->type() != S64) || x->dims().back() > int64{1} << 31 ||
      InfoOf(x->type()).bits < 16)
    return nullptr;
  // Which of two equal zeros is the value would differ.
  const auto is_position = [](Value user) { return user->op == Op::kGetTupleElement && user->Get<int64>() == 1; };
  const ir::Graph& combiner = *item.regions[0];
  if (!std::ranges::all_of(item.users[item.node.id], is_position) || !DependsOnlyOnOrder(combiner)) return nullptr;

  for (const Op extreme : {Op::kMax, Op::kMin}) {
    if (!FindsFirst(combiner, extreme, x->type(), positions->type())) continue;
    const auto reduce = [&](Op op, Value array) {
      const Literal identity = op == Op::kMax ? LowestValue(array->type()) : HighestValue(array->type());
      return LowerReduce(builder, {array, builder.Constant(identity)}, last, ir::BinaryRegion(op, array->type()));
    };
    const Value best = reduce(extreme, x);
    const Value is_best = builder.Binary(
        Op::kOr, builder.Compare(Direction::kEq, x, builder.Broadcast(best, x->dims(), Sequence(best->rank()))),
        builder.Compare(Direction::kNe, x, x));
    const Value never = builder.Broadcast(builder.Constant(HighestValue(positions->type())), x->dims());
    const Value first = reduce(Op::kMin, builder.Select(is_best, positions, never));
    return builder.Pack(ResultsOnArrays(
        builder, combiner,
        {builder.Broadcast(operands[2], best->dims()), builder.Broadcast(operands[3], best->dims()), best, first}));
  }
  return nullptr;
}

}  // namespace ingot::passes
