#include "support/bounded.h"

#include "base/error.h"
#include "support/oracle.h"

namespace ingot::testing {
namespace {

struct Arguments {
  std::vector<Literal> dense;
  std::vector<Literal> padded;
  Dims extents;
};

Arguments RandomArguments(const passes::BoundedGraph& bounded, const ir::GraphPtr& graph, uint64 seed) {
  const std::optional<passes::BoundedGraph::Binding> binding = bounded.Bind(graph);
  if (!binding) Fail("the bounded graph does not serve these sizes");
  Random random(seed);
  Arguments arguments{.extents = binding->extents};
  for (size_t i = 0; i < graph->parameters().size(); ++i) {
    const Literal& dense =
        arguments.dense.emplace_back(RandomLiteral(random, graph->parameters()[i]->shape, Flavor::kTame));
    Literal& padded =
        arguments.padded.emplace_back(RandomLiteral(random, bounded.graph()->parameters()[i]->shape, Flavor::kWild));
    bounded.arguments()[i].Pad(arguments.extents, dense.bytes().data(), padded.bytes().data());
  }
  arguments.padded = Joined(std::move(arguments.padded), binding->hidden);
  return arguments;
}

}  // namespace

Literal RunPadded(const passes::BoundedGraph& bounded, const ir::GraphPtr& graph, const Options& options) {
  return RunGuarded(bounded.graph(), RandomArguments(bounded, graph, 1).padded, options);
}

std::string CompareBounded(const passes::BoundedGraph& bounded, const ir::GraphPtr& graph, Options options,
                           uint64 seed) {
  const Arguments arguments = RandomArguments(bounded, graph, seed);
  const auto run = [&](Tier tier) {
    options.tier = tier;
    const Literal padded = RunGuarded(bounded.graph(), arguments.padded, options);
    std::vector<Literal> arrays;
    for (const Shape& shape : Leaves(graph->root()->shape)) {
      const size_t i = arrays.size();
      bounded.results()[i].Unpad(arguments.extents, Leaves(padded)[i]->bytes().data(),
                                 arrays.emplace_back(shape).bytes().data());
    }
    return FromLeaves(graph->root()->shape, std::move(arrays));
  };
  const Literal result = run(Tier::kOptimized);
  if (std::string failure = Judge(*graph, arguments.dense, result); !failure.empty()) return failure;
  const std::string difference = Difference(run(Tier::kQuick), result);
  return difference.empty() ? "" : "in the quick tier: " + difference;
}

}  // namespace ingot::testing
