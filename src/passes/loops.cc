#include "passes/loops.h"

#include "index/element.h"
#include "index/widening.h"
#include "ir/counted_loop.h"
#include "ir/loop_states.h"
#include "ir/rewrite.h"
#include "passes/simplify/simplifier.h"
#include "target/machines.h"

namespace ingot::passes {
namespace {

using ir::Op;
using ir::Value;
using ir::Values;

// Enough for the rounds of a counter-based random generator, which then fuse into one kernel.
constexpr int64 kMaxUnrolledSteps = 12;
constexpr int64 kMaxUnrolledNodes = 800;

bool IsWorthUnrolling(const ir::Graph& body, int64 steps) {
  const auto is_heavy = [](const ir::Node& node) {
    return !index::IsFusible(node) && !node.operands.empty() && node.op != Op::kTuple;
  };
  return steps <= 1 || (steps <= kMaxUnrolledSteps && steps * body.expanded_size() <= kMaxUnrolledNodes &&
                        !ir::AnyNode(body, is_heavy));
}

// A constant, or an array generated from one, made again in another graph. Null for anything else.
Value CopyConstant(ir::Builder& builder, Value value) {
  if (value->op == Op::kConstant || value->op == Op::kIota) return builder.Emit(value->op, {}, value->attributes);
  if (value->op != Op::kBroadcast || value->operands[0]->op != Op::kConstant) return nullptr;
  return builder.Emit(Op::kBroadcast, {CopyConstant(builder, value->operands[0])}, value->attributes);
}

class LoopRewriter {
 public:
  LoopRewriter(Simplifier& outer, const Rebuilding& loop, const target::Target& target)
      : outer_(outer),
        loop_(loop),
        target_(target),
        body_(*loop.regions[1]),
        results_(body_.results()),
        needed_(ir::NeededStates(*loop.regions[0], body_, loop.users[loop.node.id])) {}

  Value Run() {
    FindInvariants();
    Simplifier body(body_.name());
    Values initial;
    Values states = Enter(body, &initial);
    Values hoisted;  // the parameters through which they come in
    Values values(body_.nodes().size());
    for (Value node : body_.nodes()) {
      body.set_location(node->location);
      if (node->op == Op::kParameter) {
        values[node->id] = states[node->parameter_number()];
      } else if (IsWorthHoisting(node)) {
        values[node->id] = CopyConstant(body, outside_[node->id]);
        if (values[node->id] != nullptr) continue;
        initial.push_back(outside_[node->id]);
        values[node->id] = hoisted.emplace_back(body.Parameter(node->shape));
      } else {
        values[node->id] = body.Emit(node->op, Mapped(node->operands, values), node->attributes, node->regions);
      }
    }
    Values next;
    for (int64 state : carried_) next.push_back(values[results_[state]->id]);
    next = Joined(std::move(next), hoisted);

    Simplifier condition(loop_.regions[0]->name());
    states = Enter(condition, nullptr);
    for (Value parameter : hoisted) condition.Parameter(parameter->shape);
    const Value test = condition.Inline(*loop_.regions[0], states);

    const int64 count = std::ssize(next);
    outer_.set_location(loop_.node.location);
    const Values final = outer_.Unpack(outer_.Emit(Op::kWhile, initial, loop_.node.attributes,
                                                   {condition.Finish(test), body.Finish(body.Pack(std::move(next)))}),
                                       count);
    // A state that never changes, or that nothing reads, is as good as its initial value.
    Values results = loop_.operands;
    for (size_t i = 0; i < carried_.size(); ++i) {
      if (!IsUnchanged(carried_[i])) results[carried_[i]] = final[i];
    }
    return outer_.Pack(std::move(results));
  }

 private:
  bool IsUnchanged(int64 state) const { return results_[state] == body_.parameters()[state]; }

  // Gives each state's value inside the loop, adding parameters for those that must be carried.
  Values Enter(ir::Builder& builder, Values* initial) {
    Values states;
    carried_.clear();
    for (int64 i = 0; i < std::ssize(results_); ++i) {
      const Value start = loop_.operands[i];
      Value state = !needed_[i] ? builder.FullLike(start, 1) : IsUnchanged(i) ? CopyConstant(builder, start) : nullptr;
      // A loop has at least one state.
      if (state == nullptr || (carried_.empty() && i + 1 == std::ssize(results_))) {
        state = builder.Parameter(start->shape);
        carried_.push_back(i);
        if (initial != nullptr) initial->push_back(start);
      }
      states.push_back(state);
    }
    return states;
  }

  // Makes, before the loop, every node that is the same in all steps. What stays unused there is dropped.
  void FindInvariants() {
    outside_.assign(body_.nodes().size(), nullptr);
    stored_size_.assign(body_.nodes().size(), 0);
    wanted_.assign(body_.nodes().size(), false);
    stays_ = wanted_;
    for (Value node : body_.nodes()) {
      if (node->op == Op::kParameter) {
        if (IsUnchanged(node->parameter_number())) outside_[node->id] = loop_.operands[node->parameter_number()];
        stored_size_[node->id] = node->size();
        continue;
      }
      // A nested loop might not end where this one would never have reached it.
      const bool movable =
          node->op != Op::kWhile && node->op != Op::kConditional && node->op != Op::kHostCall && node != body_.root();
      Values operands = Mapped(node->operands, outside_);
      if (!movable || std::ranges::count(operands, nullptr) > 0) continue;
      outer_.set_location(node->location);
      outside_[node->id] = outer_.Emit(node->op, std::move(operands), node->attributes, node->regions);
      int64& stored = stored_size_[node->id];
      for (Value operand : node->operands) {
        const int64 own = stored_size_[operand->id];
        stored = node->op == Op::kConcatenate ? std::min(stored + own, node->size()) : std::max(stored, own);
      }
      if (!index::IsFusible(*node) && !node->shape.is_tuple()) stored_size_[node->id] = node->size();
    }
    for (auto node = body_.nodes().rbegin(); node != body_.nodes().rend(); ++node) {
      if (outside_[(*node)->id] != nullptr && wanted_[(*node)->id]) KeepNarrow(*node);
      if (outside_[(*node)->id] != nullptr && (!wanted_[(*node)->id] || IsWorthHoisting(*node))) continue;
      for (Value operand : (*node)->operands) wanted_[operand->id] = true;
    }
  }

  // Large weights that are converted and scaled. Reading them wide at each step would multiply the traffic.
  void KeepNarrow(Value node) {
    if (stays_[node->id] || !index::IsFusible(*node) ||
        ByteSize(node->shape) <= target::ReferenceOf(target_).hardware.l2_bytes)
      return;
    for (const Value step : index::WideningOf(node)) stays_[step->id] = true;
  }

  // Views and arrays spread out from small ones cost less to make again than to read.
  bool IsWorthHoisting(Value node) const {
    if (outside_[node->id] == nullptr || !wanted_[node->id] || node->shape.is_tuple() || index::IsView(node->op))
      return false;
    if (stays_[node->id]) return false;
    return node->op == Op::kGetTupleElement || node->size() <= std::max<int64>(stored_size_[node->id], 1);
  }

  Simplifier& outer_;
  const Rebuilding& loop_;
  const target::Target& target_;
  const ir::Graph& body_;
  const Values results_;
  const std::vector<bool> needed_;
  Dims carried_;              // the old numbers of the states that remain
  Values outside_;            // by node of the body: its equal before the loop, if it has one
  Dims stored_size_;          // by node: the largest array in memory that it is computed from
  std::vector<bool> stays_;   // by node: whether it is made again at each step
  std::vector<bool> wanted_;  // by node: whether something that stays in the loop reads it
};

Value RewriteLoop(Simplifier& builder, const Rebuilding& item, const target::Target& target) {
  if (item.node.op != Op::kWhile) return nullptr;
  const ir::Graph& body = *item.regions[1];
  if (item.operands.empty()) return nullptr;
  const ir::Graph& condition = *item.regions[0];
  const bool never_runs = IsFilledWith(condition.root(), 0) && !condition.has_effects();
  if (const std::optional<int64> steps = never_runs ? 0 : ir::ConstantSteps(condition, body, item.operands);
      steps && IsWorthUnrolling(body, *steps)) {
    Values states = item.operands;
    for (int64 step = 0; step < *steps; ++step)
      states = builder.Unpack(builder.Inline(body, states), std::ssize(states));
    return builder.Pack(std::move(states));
  }
  return LoopRewriter(builder, item, target).Run();
}

}  // namespace

ir::GraphPtr OptimizeLoops(const ir::GraphPtr& graph, const target::Target& target) {
  if (!ir::AnyNode(*graph, [](const ir::Node& node) { return node.op == Op::kWhile; })) return graph;
  // The constants that the first round moves in are what the second counts steps with.
  const auto rewrite = [&](Simplifier& builder, const Rebuilding& item) { return RewriteLoop(builder, item, target); };
  return Rebuild(Rebuild(graph, rewrite), rewrite);
}

}  // namespace ingot::passes
