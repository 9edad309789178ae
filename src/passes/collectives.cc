#include "passes/collectives.h"

#include <map>
#include <tuple>
#include <unordered_map>

#include "base/error.h"
#include "ir/rewrite.h"
#include "passes/structure.h"

namespace ingot::passes {
namespace {

using ir::Builder;
using ir::HostCallKind;
using ir::Op;
using ir::Value;
using ir::Values;

// Up to this many gathered bytes, one round of messages beats two rounds that move less.
constexpr int64 kMaxGatheredBytes = 256 << 10;
// A larger array is worth a message of its own, and holding it back for others would cost memory.
constexpr int64 kMaxCombinedBytes = 1 << 20;

// Takes the kind, the name and the groups from `site`.
Value Communicate(Builder& b, ir::HostCallSite site, const Values& operands, const std::vector<Shape>& results) {
  site.operand_shapes = ir::ShapesOf(operands);
  site.result_shape = ir::PackedShape(results);
  site.has_effects = false;
  return b.Emit(Op::kHostCall, operands, ir::HostCallSpec{site, site.result_shape});
}

// The name tells a reader of the optimized program which collective a call is part of.
ir::HostCallSite SiteFor(const ir::Node& node, HostCallKind kind) {
  ir::HostCallSite site{.kind = kind, .name = std::string(ir::InfoOf(node.op).name)};
  if (node.op != Op::kDeviceId) site.groups = node.Get<ir::CollectiveSpec>().groups;
  return site;
}

int64 MembersOf(const ir::Node& node) { return std::ssize(node.Get<ir::CollectiveSpec>().groups[0]); }

// In these four, a stack is an array whose first dimension counts the members of a group.
Value Gather(Builder& b, const ir::Node& node, Value x) {
  const Shape stack = ArrayShape(x->type(), Joined({MembersOf(node)}, x->dims()));
  return Communicate(b, SiteFor(node, HostCallKind::kGather), {x}, {stack});
}

Value Scatter(Builder& b, const ir::Node& node, Value x, int64 dimension) {
  const int64 members = MembersOf(node);
  Dims dims = x->dims();
  dims[dimension] /= members;
  dims.insert(dims.begin() + dimension, members);
  const Value stack = b.Transpose(b.Reshape(x, dims), Joined({dimension}, Complement(x->rank() + 1, {dimension})));
  return Communicate(b, SiteFor(node, HostCallKind::kAllToAll), {stack}, {stack->shape});
}

Value Concatenated(Builder& b, Value stack, int64 dimension, const Dims& dims) {
  Dims order = Sequence(stack->rank() - 1, 1);
  order.insert(order.begin() + dimension, 0);
  return b.Reshape(b.Transpose(stack, order), dims);
}

// Combines neighbours, level by level.
Value Reduced(Builder& b, Value stack, const ir::GraphPtr& combiner) {
  const PrimitiveType type = stack->type();
  const std::optional<Op> op = ir::BinaryOpOf(*combiner);
  if (op == Op::kAdd && IsNarrowFloat(type)) stack = b.Convert(stack, F32);
  Values parts;
  for (int64 i = 0; i < stack->dims()[0]; ++i)
    parts.push_back(b.Reshape(b.SliceInDim(stack, 0, i, i + 1), {stack->dims().begin() + 1, stack->dims().end()}));
  for (size_t step = 1; step < parts.size(); step *= 2) {
    for (size_t i = 0; i + step < parts.size(); i += 2 * step) {
      const Values pair = {parts[i], parts[i + step]};
      parts[i] = op ? b.Emit(*op, pair) : b.Emit(Op::kMap, pair, int64{2}, {combiner});
    }
  }
  return b.Convert(parts[0], type);
}

Value AllReduce(Builder& b, const ir::Node& node, Value x, const ir::GraphPtr& combiner) {
  const int64 members = MembersOf(node);
  if (members == 2 || ByteSize(x->shape) <= kMaxGatheredBytes / members)
    return Reduced(b, Gather(b, node, x), combiner);
  // Each member reduces one share, so that it moves twice the array however many there are.
  const int64 padded = RoundUp(x->size(), members);
  const Value flat = b.Emit(Op::kPad, {b.Reshape(x, {x->size()}), b.Constant(Literal(ArrayShape(x->type())))},
                            ir::PadSpec{{0}, {padded - x->size()}, {0}});
  const Value shares = Gather(b, node, Reduced(b, Scatter(b, node, flat, 0), combiner));
  return b.Reshape(b.SliceInDim(b.Reshape(shares, {padded}), 0, 0, x->size()), x->dims());
}

Value Lower(Builder& b, const ir::Node& node, const Values& operands, const std::vector<ir::GraphPtr>& regions) {
  if (!ir::IsCollective(node.op)) return nullptr;
  if (node.op == Op::kDeviceId) return Communicate(b, SiteFor(node, HostCallKind::kDeviceId), {}, {node.shape});
  const auto& [groups, split, concat] = node.Get<ir::CollectiveSpec>();
  const Value x = operands[0];
  if (node.op == Op::kCollectivePermute || node.op == Op::kCollectiveBroadcast) {
    ir::HostCallSite site = SiteFor(node, HostCallKind::kSend);
    for (Dims& route : site.groups) {
      if (node.op == Op::kCollectiveBroadcast) route.push_back(route[0]);
    }
    return Communicate(b, site, {x}, {x->shape});
  }
  if (groups[0].size() == 1) return x;
  switch (node.op) {
    case Op::kAllReduce: return AllReduce(b, node, x, regions[0]);
    case Op::kReduceScatter: return Reduced(b, Scatter(b, node, x, split), regions[0]);
    case Op::kAllGather: return Concatenated(b, Gather(b, node, x), concat, node.dims());
    default: return Concatenated(b, Scatter(b, node, x, split), concat, node.dims());
  }
}

bool IsSmallTransfer(const ir::Node& node) {
  return node.op == Op::kHostCall && node.Get<ir::HostCallSpec>().site.kind > HostCallKind::kDeviceId &&
         node.operands.size() == 1 && !node.shape.is_tuple() && ByteSize(node.operands[0]->shape) <= kMaxCombinedBytes;
}

// Runs a graph in rounds: all the work that waits for no small transfer, then those transfers together, and so on.
class Combiner {
 public:
  ir::GraphPtr Run(const ir::Graph& graph) {
    if (const auto found = done_.find(&graph); found != done_.end()) return found->second;
    Builder b(graph.name());
    Values values(graph.nodes().size());
    for (const Round& round : RoundsOf(graph)) {
      for (Value node : round.work) {
        Values operands = Mapped(node->operands, values);
        std::vector<ir::GraphPtr> regions = node->regions;
        for (ir::GraphPtr& region : regions) region = Run(*region);
        b.set_location(node->location);
        values[node->id] = b.Emit(node->op, std::move(operands), node->attributes, std::move(regions));
      }
      for (const auto& [route, transfers] : round.transfers) {
        Values operands;
        for (Value node : transfers) operands.push_back(values[node->operands[0]->id]);
        b.set_location(transfers[0]->location);
        const Value call =
            Communicate(b, transfers[0]->Get<ir::HostCallSpec>().site, operands, ir::ShapesOf(transfers));
        const Values results = b.Unpack(call, std::ssize(transfers));
        for (size_t i = 0; i < results.size(); ++i) values[transfers[i]->id] = results[i];
      }
    }
    return done_[&graph] = b.Finish(values[graph.root()->id]);
  }

 private:
  struct Round {
    Values work;
    std::map<std::tuple<HostCallKind, std::string, std::vector<Dims>>, Values> transfers;
  };

  static std::vector<Round> RoundsOf(const ir::Graph& graph) {
    std::vector<Round> rounds;
    std::vector<size_t> ready_in;
    size_t last_effect = 0;
    for (Value node : graph.nodes()) {
      size_t round = node->HasEffects() ? last_effect : 0;
      for (Value operand : node->operands) round = std::max(round, ready_in[operand->id]);
      if (node->HasEffects()) last_effect = round;
      if (round >= rounds.size()) rounds.resize(round + 1);
      const bool waits = IsSmallTransfer(*node);
      ready_in.push_back(waits ? round + 1 : round);
      if (waits) {
        const ir::HostCallSite& site = node->Get<ir::HostCallSpec>().site;
        rounds[round].transfers[{site.kind, site.name, site.groups}].push_back(node);
      } else {
        rounds[round].work.push_back(node);
      }
    }
    return rounds;
  }

  std::unordered_map<const ir::Graph*, ir::GraphPtr> done_;
};

}  // namespace

ir::GraphPtr LowerCollectives(const ir::GraphPtr& graph) {
  if (!ir::AnyNode(*graph, [](const ir::Node& node) { return ir::IsCollective(node.op); })) return graph;
  return Combiner().Run(*ir::Rewrite(InlineCalls(graph), Lower));
}

}  // namespace ingot::passes
