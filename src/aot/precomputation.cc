#include <unordered_set>

#include "aot/constants.h"
#include "backends/cpu/backend.h"
#include "backends/cpu/image.h"

namespace ingot::aot {

Precomputation::Precomputation(const Graphs& graphs, const Options& options)
    : options_(options), builder_("precompute") {
  constexpr int64 kRounds = 4;
  constexpr int64 kMinRoom = 16 << 20;
  std::unordered_set<const Literal*> seen;
  ForEachFlowGraph(graphs, [&](const ir::Graph& each) {
    for (ir::Value node : each.nodes()) {
      if (node->op == ir::Op::kConstant && seen.insert(node->Get<ir::ConstantValue>().literal.get()).second)
        room_ += ByteSize(node->shape);
    }
  });
  room_ = std::max(room_ / kRounds, kMinRoom);
}

void Precomputation::Want(ir::Value key, ir::Value value) {
  wanted_.emplace_back(key, value);
  room_ -= ByteSize(value->shape);
}

ir::Value Precomputation::Import(const ir::Node& constant) {
  if (constant.size() <= kSmallElements) return builder_.Emit(ir::Op::kConstant, {}, constant.attributes);
  arguments_.push_back(constant.Get<ir::ConstantValue>().literal->bytes().data());
  return builder_.Parameter(constant.shape);
}

std::unordered_map<ir::Value, ir::ConstantValue> Precomputation::Run() {
  std::unordered_map<ir::Value, ir::ConstantValue> values;
  if (wanted_.empty()) return values;
  ir::Values roots;
  std::vector<void*> results;
  for (const auto& [key, value] : wanted_) {
    auto literal = std::make_shared<Literal>(AllocateLiteral(value->shape));
    roots.push_back(value);
    results.push_back(literal->bytes().data());
    values[key] = {std::move(literal)};
  }
  // The target's own code, where it can run, gives math functions the bits that they would have had.
  const Options here = cpu::MachineOf(options_).runs_here ? options_ : Options{.fast_math = options_.fast_math};
  const auto program = cpu::GetBackend().Compile(builder_.Finish(builder_.Tuple(std::move(roots))), here);
  const runtime::Buffer scratch(program->scratch_bytes(), "folding constants");
  program->Run(arguments_.data(), results.data(), scratch.data(), nullptr);
  return values;
}

void ForEachFlowGraph(const Graphs& entries, const std::function<void(const ir::Graph&)>& visit) {
  std::vector<const ir::Graph*> graphs;
  for (const ir::GraphPtr& entry : entries) graphs.push_back(entry.get());
  std::unordered_set<const ir::Graph*> seen;
  for (size_t i = 0; i < graphs.size(); ++i) {
    visit(*graphs[i]);
    for (ir::Value node : graphs[i]->nodes()) {
      if (node->op != ir::Op::kWhile && node->op != ir::Op::kConditional) continue;
      for (const ir::GraphPtr& region : node->regions) {
        if (seen.insert(region.get()).second) graphs.push_back(region.get());
      }
    }
  }
}

}  // namespace ingot::aot
