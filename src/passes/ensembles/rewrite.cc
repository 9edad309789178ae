// Every region of a member's loop gets the member's number as its last parameter.
#include "ir/rewrite.h"

#include "ir/labels.h"
#include "ops/expr.h"
#include "passes/ensembles.h"
#include "passes/ensembles/axes.h"
#include "passes/loops.h"
#include "passes/simplify/simplifier.h"

namespace ingot::passes {
namespace ensembles {
namespace {

using ir::Op;
using ir::Value;
using ir::Values;
using ops::Expr;

class Splitter {
 public:
  Splitter(const ir::Node& loop, Axes axes) : loop_(loop), body_(*loop.regions[1]), axes_(std::move(axes)) {}

  // The outer loop's states are its counter, each changing state's result, and the operands.
  Value Run(Simplifier& outer, const Values& operands) {
    const Values next = body_.results();
    const Values& states = body_.parameters();
    Dims changing = Sequence(std::ssize(states));
    std::erase_if(changing, [&](int64 i) { return next[i] == states[i]; });
    Values initial = {outer.Full(S32, {}, 0)};
    for (const int64 i : changing) {
      const Dims dims = Joined(Pick(axes_.counts, AxesLackedBy(states[i])), states[i]->dims());
      initial.push_back(axes_.StaysWhole(states[i]) ? operands[i] : outer.Full(states[i]->type(), dims, 0));
    }
    const size_t first_operand = initial.size();
    for (size_t i = 0; i < states.size(); ++i)
      initial.push_back(next[i] != states[i] && axes_.StaysWhole(states[i]) ? initial[0] : operands[i]);

    Simplifier step("member");
    Simplifier test("members");
    Values all;
    for (const Value x : initial) {
      all.push_back(step.Parameter(x->shape));
      test.Parameter(x->shape);
    }
    step.set_location(loop_.location);
    const Expr member(step, all[0]);
    Values own;
    for (size_t i = 0; i < states.size(); ++i)
      own.push_back(axes_.StaysWhole(states[i]) ? all[first_operand + i]
                                                : Part(all[first_operand + i], states[i], member));
    for (size_t c = 0; c < changing.size(); ++c) {
      if (axes_.StaysWhole(states[changing[c]])) own[changing[c]] = all[1 + c];
    }
    own = step.Unpack(Control(loop_, own, member), std::ssize(own) + 1);
    for (size_t c = 0; c < changing.size(); ++c)
      all[1 + c] = WithPart(all[1 + c], own[changing[c]], states[changing[c]], member);
    all[0] = member + 1;

    const Value holds = Less(Expr(test, test.nodes()[0]), Product(axes_.counts));
    const Value split =
        outer.Emit(Op::kWhile, initial, ir::IndependentSteps(), {test.Finish(holds), step.Finish(step.Tuple(all))});
    Values results = operands;
    for (size_t c = 0; c < changing.size(); ++c) {
      Expr result(outer, outer.Element(split, static_cast<int64>(1 + c)));
      while (result->rank() > states[changing[c]]->rank()) result = ops::Part(result, 0, 0);
      results[changing[c]] = result;
    }
    return outer.Pack(std::move(results));
  }

 private:
  Dims AxesOf(Value node) const { return axes_.of.contains(node) ? axes_.of.at(node) : Dims(node->rank(), ir::kWhole); }
  // Along these, all members compute the same state, and each stores its own copy.
  Dims AxesLackedBy(Value state) const {
    Dims lacked = Sequence(std::ssize(axes_.counts));
    std::erase_if(lacked, [&](int64 axis) { return Contains(AxesOf(state), axis); });
    return lacked;
  }

  Expr Position(Expr member, int64 axis) const {
    const int64 inner = Product(std::span(axes_.counts).subspan(axis + 1));
    return axis == 0 ? member / inner : member / inner % axes_.counts[axis];
  }

  // Where a member's part of an array like `model` starts. Other dimensions take the starts that are given, or 0.
  Values Starts(Value model, Expr member, const Values& given = {}) const {
    const Dims axes = AxesOf(model);
    const PrimitiveType type = IndexType(model);
    Values starts;
    for (size_t d = 0; d < axes.size(); ++d) {
      Expr start = member.With(given.empty() ? member.builder->Full(type, {}, 0) : given[d]);
      // A start is clamped when it is used, so it must not wrap around before that.
      if (start->type() != type && ByteWidth(start->type()) >= ByteWidth(type))
        start = Min(Max(start, 0), model->dims()[d]);
      starts.push_back(axes[d] == ir::kWhole ? Convert(start, type)
                                             : Convert(Position(member, axes[d]), type) * axes_.PartOf(model)[d]);
    }
    return starts;
  }
  static PrimitiveType IndexType(Value array) { return array->size() <= std::numeric_limits<int32>::max() ? S32 : S64; }

  Value Part(Value whole, Value model, Expr member) const {
    if (!axes_.IsSplit(model)) return whole;
    return member.builder->Emit(Op::kDynamicSlice, Joined({whole}, Starts(model, member)), axes_.PartOf(model));
  }

  Value WithPart(Value whole, Value part, Value model, Expr member) const {
    if (axes_.StaysWhole(model)) return part;
    ir::Builder& b = *member.builder;
    Values starts;
    for (const int64 axis : AxesLackedBy(model)) starts.push_back(Convert(Position(member, axis), IndexType(model)));
    const Value update = b.Reshape(part, Joined(Dims(starts.size(), 1), part->dims()));
    return b.Emit(Op::kDynamicUpdateSlice, Joined(Joined({whole, update}, starts), Starts(model, member)));
  }

  Value Control(const ir::Node& node, const Values& operands, Expr member) {
    std::vector<ir::GraphPtr> regions;
    for (const ir::GraphPtr& region : node.regions)
      regions.push_back(Region(*region, node.op == Op::kWhile && !regions.empty()));
    return member.builder->Emit(node.op, Joined(operands, {member.value}), {}, std::move(regions));
  }

  ir::GraphPtr Region(const ir::Graph& graph, bool is_loop_body) {
    Simplifier b(graph.name());
    Values values(graph.nodes().size());
    for (const Value parameter : graph.parameters()) {
      const Dims dims = axes_.StaysWhole(parameter) ? parameter->dims() : axes_.PartOf(parameter);
      values[parameter->id] = b.Parameter(ArrayShape(parameter->type(), dims));
    }
    const Expr member(b, b.Parameter(ArrayShape(S32)));
    for (const Value node : graph.nodes()) {
      b.set_location(node->location);
      if (node->op != Op::kParameter) values[node->id] = ForMember(*node, Mapped(node->operands, values), member);
    }
    const Values results = Mapped(graph.results(), values);
    return b.Finish(is_loop_body ? b.Tuple(Joined(results, {member.value})) : values[graph.root()->id]);
  }

  Value ForMember(const ir::Node& node, Values x, Expr member) {
    ir::Builder& b = *member.builder;
    const Dims dims = axes_.PartOf(&node);
    ir::Attributes attributes = node.attributes;
    switch (node.op) {
      case Op::kWhile: {
        Values results = b.Unpack(Control(node, x, member), std::ssize(x) + 1);
        results.pop_back();
        return b.Pack(std::move(results));
      }
      case Op::kConditional: return Control(node, x, member);
      case Op::kConstant: return Part(b.Emit(node.op, {}, attributes), &node, member);
      case Op::kIota: {
        const int64 d = node.Get<ir::IotaSpec>().dimension;
        const Expr own = member.With(b.Iota(IndexType(&node), dims, d));
        return Convert(own + member.With(Starts(&node, member)[d]), node.type());
      }
      case Op::kDynamicSlice:
      case Op::kDynamicUpdateSlice: {
        const auto given = x.end() - node.rank();
        if (axes_.StaysWhole(node.operands[0]))
          std::ranges::copy(Starts(node.operands[0], member, {given, x.end()}), given);
        if (node.op == Op::kDynamicSlice) attributes = dims;
        break;
      }
      case Op::kReshape: attributes = dims; break;
      case Op::kBroadcast: std::get<ir::BroadcastSpec>(attributes).sizes = dims; break;
      case Op::kSlice:
      case Op::kGather: {
        auto* slice = std::get_if<ir::SliceSpec>(&attributes);
        Dims& ends = slice != nullptr ? slice->limits : std::get<ir::IndexingSpec>(attributes).slice_sizes;
        for (size_t d = 0; d < ends.size(); ++d) ends[d] = std::min(ends[d], x[0]->dims()[d]);
        break;
      }
      default: break;
    }
    return b.Emit(node.op, std::move(x), std::move(attributes), node.regions);
  }

  const ir::Node& loop_;
  const ir::Graph& body_;
  const Axes axes_;
};

}  // namespace
}  // namespace ensembles

ir::GraphPtr SplitEnsembles(const ir::GraphPtr& graph, const target::Target& target) {
  if (target.has_native_loops()) return graph;
  // Short loops are better unrolled, and a state that nothing needs must not tie the members together.
  const ir::GraphPtr optimized = OptimizeLoops(graph, target);
  if (optimized == graph) return graph;
  // It looks at a loop's regions as they were, so the outermost ensemble is the one that counts.
  return Rebuild(optimized, [&](Simplifier& builder, const Rebuilding& item) -> ir::Value {
    if (item.node.op != ir::Op::kWhile) return nullptr;
    std::optional<ensembles::Axes> axes = ensembles::FindAxes(item.node, target);
    return axes ? ensembles::Splitter(item.node, std::move(*axes)).Run(builder, item.operands) : nullptr;
  });
}

}  // namespace ingot::passes
