#include "passes/stepwise.h"

#include "base/limits.h"
#include "index/element.h"
#include "ir/counted_loop.h"
#include "ir/rewrite.h"
#include "ops/expr.h"
#include "passes/simplify/simplifier.h"
#include "target/cost.h"

namespace ingot::passes {
namespace {

using ir::Op;
using ir::Value;
using ir::Values;

class StepPrecomputer {
 public:
  StepPrecomputer(Simplifier& outer, const Rebuilding& loop, int64 steps, const target::Target& target)
      : outer_(outer),
        loop_(loop),
        body_(*loop.regions[1]),
        counted_(ir::AsCountedLoop(*loop.regions[0], body_).value()),
        steps_(steps),
        target_(target) {}

  Value Run() {
    Classify();
    const std::vector<bool> is_chosen = Choose();
    if (std::ranges::count(is_chosen, true) == 0) return nullptr;

    Values all(body_.nodes().size());
    for (Value node : body_.nodes()) {
      outer_.set_location(node->location);
      if (facts_[node->id].is_known) all[node->id] = ForAllSteps(*node, all);
    }
    Simplifier body(body_.name());
    Simplifier condition(loop_.regions[0]->name());
    Values initial = loop_.operands;
    for (Value node : body_.nodes()) {
      if (is_chosen[node->id]) initial.push_back(all[node->id]);
    }
    Values states;
    Values tested;
    for (Value x : initial) {
      states.push_back(body.Parameter(x->shape));
      tested.push_back(condition.Parameter(x->shape));
    }
    const size_t count = loop_.operands.size();
    tested.resize(count);

    const ops::Expr counter(body, states[counted_.counter]);
    const ops::Expr step =
        (counter - counter.With(body.Emit(Op::kConstant, {}, First()->attributes))) / counted_.stride;
    Values values(body_.nodes().size());
    size_t table = count;
    for (Value node : body_.nodes()) {
      body.set_location(node->location);
      values[node->id] = node->op == Op::kParameter ? states[node->parameter_number()]
                         : is_chosen[node->id]
                             ? Reshape(DynamicSliceInDim({body, states[table++]}, 0, step, 1), node->dims()).value
                             : body.Emit(node->op, Mapped(node->operands, values), node->attributes, node->regions);
    }
    std::ranges::copy(Mapped(body_.results(), values), states.begin());
    outer_.set_location(loop_.node.location);
    const Value loop =
        outer_.Emit(Op::kWhile, initial, {},
                    {condition.Finish(condition.Inline(*loop_.regions[0], tested)), body.Finish(body.Tuple(states))});
    Values final = outer_.Unpack(loop, std::ssize(initial));
    final.resize(count);
    return outer_.Pack(std::move(final));
  }

 private:
  struct Facts {
    bool is_known = false;  // from the counter, and states that do not change
    int64 chain = 0;        // the most instructions that wait for each other
    int64 widest = 0;       // the most elements that any of them has
  };

  Value First() const { return loop_.operands[counted_.counter]; }
  bool IsInvariant(Value x) const { return x->op == Op::kParameter && results_[x->parameter_number()] == x; }

  bool HasFormForAllSteps(const ir::Node& node) const {
    if (node.shape.is_tuple() || node.size() == 0 || node.rank() + 1 >= kMaxRank || node.size() > kMaxElements / steps_)
      return false;
    switch (node.op) {
      case Op::kParameter: return IsInvariant(&node) || &node == body_.parameters()[counted_.counter];
      case Op::kBitcast: return node.dims() == node.operands[0]->dims();
      case Op::kDynamicSlice: return IsInvariant(node.operands[0]) && node.rank() > 0;
      case Op::kConstant:
      case Op::kIota:
      case Op::kBroadcast:
      case Op::kReshape:
      case Op::kSlice:
      case Op::kConcatenate: return true;
      default: return ir::IsElementwise(node.op);
    }
  }

  void Classify() {
    for (Value node : body_.nodes()) {
      Facts facts{HasFormForAllSteps(*node)};
      for (Value x : std::span(node->operands).subspan(node->op == Op::kDynamicSlice ? 1 : 0)) {
        const Facts& before = facts_[x->id];
        facts = {facts.is_known && before.is_known, std::max(facts.chain, before.chain),
                 std::max(facts.widest, before.widest)};
      }
      if (facts.is_known && ir::IsElementwise(node->op))
        facts = {true, facts.chain + ir::InfoOf(node->op).cost, std::max(facts.widest, node->size())};
      facts_.push_back(facts);
    }
  }

  // Of the known values that the rest of a step needs, those whose chains take far longer than their work.
  std::vector<bool> Choose() const {
    const target::Hardware& hardware = target_.hardware;
    std::vector<bool> is_needed(facts_.size());
    std::vector<bool> is_chosen(facts_.size());
    is_needed[body_.root()->id] = true;
    int64 room = hardware.l2_bytes;
    for (auto at = body_.nodes().rbegin(); at != body_.nodes().rend(); ++at) {
      const ir::Node& node = **at;
      const Facts& facts = facts_[node.id];
      if (!is_needed[node.id] && !node.HasEffects()) continue;
      // An index stays where the analysis of loops can see it.
      const bool is_index = facts.is_known && node.size() == 1 && IsInteger(node.type());
      if (facts.is_known && !is_index && !index::IsView(node.op) && ByteSize(node.shape) <= room / steps_) {
        const double vectors = static_cast<double>(facts.widest * 4) / target_.vector_bytes;
        const double saved = static_cast<double>(facts.chain) * (target::kArithmeticLatency - vectors);
        is_chosen[node.id] = saved > kMinSavedCycles;
      }
      if (is_chosen[node.id]) {
        room -= ByteSize(node.shape) * steps_;
        continue;
      }
      for (Value x : node.operands) is_needed[x->id] = true;
    }
    return is_chosen;
  }

  // With a first dimension for the step.
  Value ForAllSteps(const ir::Node& node, const Values& all) const {
    const Dims dims = Joined({steps_}, node.dims());
    const auto repeated = [&](Value x) { return outer_.Broadcast(x, dims, Sequence(node.rank(), 1)); };
    const auto outside = [&](Value state) { return loop_.operands[state->parameter_number()]; };
    const Values x = Mapped(node.operands, all);
    switch (node.op) {
      case Op::kParameter:
        if (IsInvariant(&node)) return repeated(outside(&node));
        return ops::Expr(outer_, outer_.Iota(node.type(), dims, 0)) * counted_.stride + ops::Expr(outer_, First());
      case Op::kConstant:
      case Op::kIota: return repeated(outer_.Emit(node.op, {}, node.attributes));
      case Op::kBroadcast: {
        Dims mapping = Joined({-1}, node.Get<ir::BroadcastSpec>().mapping);
        for (int64& d : mapping) ++d;
        return outer_.Broadcast(x[0], dims, std::move(mapping));
      }
      case Op::kReshape: return outer_.Reshape(x[0], dims);
      case Op::kSlice: {
        const auto& slice = node.Get<ir::SliceSpec>();
        return outer_.Emit(
            Op::kSlice, x,
            ir::SliceSpec{Joined({0}, slice.starts), Joined({steps_}, slice.limits), Joined({1}, slice.strides)});
      }
      case Op::kConcatenate: return outer_.Concatenate(x, node.Get<int64>() + 1);
      case Op::kDynamicSlice: {
        // A gather for each dimension that moves.
        Value taken = outer_.Broadcast(outside(node.operands[0]), Joined({steps_}, node.operands[0]->dims()),
                                       Sequence(node.rank(), 1));
        for (int64 d = 1; d <= node.rank(); ++d) {
          if (taken->dims()[d] == dims[d]) continue;
          Dims sizes = taken->dims();
          sizes[0] = 1;
          sizes[d] = dims[d];
          taken = outer_.Emit(Op::kGather, {taken, x[d]},
                              ir::IndexingSpec{Sequence(node.rank(), 1), {}, {0}, {0}, {d}, 1, sizes});
        }
        return taken;
      }
      default: return outer_.Emit(node.op, x, node.attributes);
    }
  }

  // Against one more kernel to compile, and a load in each step.
  static constexpr double kMinSavedCycles = 150;
  static constexpr int64 kMaxElements = int64{1} << 22;

  Simplifier& outer_;
  const Rebuilding& loop_;
  const ir::Graph& body_;
  const Values results_ = body_.results();
  const ir::CountedLoop counted_;
  const int64 steps_;
  const target::Target& target_;
  std::vector<Facts> facts_;  // by node
};

}  // namespace

ir::GraphPtr PrecomputeSteps(const ir::GraphPtr& graph, const target::Target& target) {
  constexpr int64 kMinSteps = 16;
  constexpr int64 kMaxSteps = 1 << 20;
  if (!target.has_vectors() || !ir::AnyNode(*graph, [](const ir::Node& node) { return node.op == Op::kWhile; }))
    return graph;
  return Rebuild(graph, [&](Simplifier& builder, const Rebuilding& item) -> Value {
    if (item.node.op != Op::kWhile || item.operands.size() < 2) return nullptr;
    const int64 steps = ir::ConstantSteps(*item.regions[0], *item.regions[1], item.operands).value_or(0);
    if (steps < kMinSteps || steps > kMaxSteps) return nullptr;
    // The step's number must fit the counter's type.
    const ir::CountedLoop counted = ir::AsCountedLoop(*item.regions[0], *item.regions[1]).value();
    const PrimitiveType type = item.operands[counted.counter]->type();
    if ((type != S32 && type != S64) || std::abs(counted.stride) > 1) return nullptr;
    return StepPrecomputer(builder, item, steps, target).Run();
  });
}

}  // namespace ingot::passes
