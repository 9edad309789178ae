// Rebuilds a graph with streams in place of their sinks. A stream may take values that came after its first sink.
#include "ir/rewrite.h"

#include <unordered_map>

#include "passes/simplify/simplifier.h"
#include "passes/streaming.h"
#include "passes/streaming/blocks.h"
#include "passes/streaming/kernels.h"

namespace ingot::passes {
namespace streaming {
namespace {

// As loops over blocks where loops are native, and otherwise as kernels.
struct Choice {
  Stream stream;
  Blocks blocks = {};
  Kernels kernels = {};
};

class Streamer {
 public:
  explicit Streamer(const target::Target& target) : target_(target) {}

  ir::GraphPtr Run(const ir::GraphPtr& graph) {
    if (const auto known = done_.find(graph.get()); known != done_.end()) return known->second;
    if (!ir::AnyNode(*graph, MakesLargeMatrix)) return done_[graph.get()] = graph;
    const std::vector<Choice> streams = Choose(*graph);
    std::unordered_map<ir::Value, const Choice*> by_sink;
    for (const auto& chosen : streams) {
      for (const int64 sink : chosen.stream.sinks) by_sink[chosen.stream.terms[sink].node] = &chosen;
    }
    std::unordered_map<ir::Value, ir::Value> earlier_effects;
    ir::Value last_effect = nullptr;
    for (ir::Value node : graph->nodes()) {
      if (node->HasEffects()) earlier_effects[node] = std::exchange(last_effect, node);
    }

    // The large nodes are copied too, and then dropped as unused.
    Simplifier builder(graph->name());
    ir::Values values(graph->nodes().size());
    ir::Values pending(graph->nodes().rbegin(), graph->nodes().rend());
    while (!pending.empty()) {
      const ir::Value node = pending.back();
      if (values[node->id] != nullptr) {
        pending.pop_back();
        continue;
      }
      const auto found = by_sink.find(node);
      ir::Values needed = found == by_sink.end() ? node->operands : InputsOf(found->second->stream);
      if (node->HasEffects()) needed.push_back(earlier_effects[node]);
      std::erase_if(needed, [&](ir::Value x) { return x == nullptr || values[x->id] != nullptr; });
      pending.insert(pending.end(), needed.rbegin(), needed.rend());
      if (!needed.empty()) continue;

      builder.set_location(node->location);
      if (found == by_sink.end()) {
        std::vector<ir::GraphPtr> regions = node->regions;
        for (ir::GraphPtr& region : regions) region = Run(region);
        values[node->id] = builder.Emit(node->op, Mapped(node->operands, values), node->attributes, std::move(regions));
        continue;
      }
      const auto& [stream, blocks, kernels] = *found->second;
      const ir::Values results = kernels.empty() ? EmitStream(builder, stream, blocks, values)
                                                 : EmitKernels(builder, stream, kernels, values, target_);
      for (size_t s = 0; s < results.size(); ++s) values[stream.terms[stream.sinks[s]].node->id] = results[s];
    }
    return done_[graph.get()] = builder.Finish(values[graph->root()->id]);
  }

 private:
  static ir::Values InputsOf(const Stream& stream) {
    ir::Values inputs;
    for (const Term& term : stream.terms) {
      if (term.kind == Term::Kind::kInput) inputs.push_back(term.node);
    }
    return inputs;
  }

  std::vector<Choice> Choose(const ir::Graph& graph) const {
    std::vector<Choice> chosen;
    for (std::vector<Stream>& streams : FindStreams(graph)) {
      std::vector<Blocks> blocks(streams.size());
      std::vector<Kernels> kernels(streams.size());
      for (size_t i = 0; i < streams.size(); ++i) {
        if (target_.has_native_loops()) {
          blocks[i] = ChooseBlocks(streams[i], target_);
        } else {
          kernels[i] = ChooseKernels(streams[i], target_);
        }
      }
      if (target_.has_native_loops() ? !IsWorthStreaming(streams, blocks, target_)
                                     : std::ranges::any_of(kernels, &Kernels::empty))
        continue;
      for (size_t i = 0; i < streams.size(); ++i)
        chosen.push_back({std::move(streams[i]), std::move(blocks[i]), std::move(kernels[i])});
    }
    return chosen;
  }

  const target::Target& target_;
  std::unordered_map<const ir::Graph*, ir::GraphPtr> done_;
};

}  // namespace
}  // namespace streaming

ir::GraphPtr StreamLargeMatrices(const ir::GraphPtr& graph, const target::Target& target) {
  // A stream would pass over the padding of bounded axes, so it is kept for what could not well be stored.
  constexpr int64 kMostStoredBytes = 1 << 28;
  if (ir::HasBoundedAxes(*graph) && !ir::AnyNode(*graph, [](const ir::Node& node) {
        return node.op == ir::Op::kDot && ByteSize(node.shape) > kMostStoredBytes;
      }))
    return graph;
  const ir::GraphPtr streamed = streaming::Streamer(target).Run(graph);
  return streamed == graph ? graph : Rebuild(streamed);
}

}  // namespace ingot::passes
