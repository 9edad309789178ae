#include "driver/weights/precomputation.h"

#include <map>
#include <unordered_set>

#include "driver/weights/shared.h"

namespace ingot::driver {

ir::Value Precomputation::Import(const ir::Node& constant) {
  const std::shared_ptr<const Literal>& literal = constant.Get<ir::ConstantValue>().literal;
  if (const auto known = values_.find(literal.get()); known != values_.end()) return known->second;
  if (constant.size() <= kSmallElements) return builder_.Emit(ir::Op::kConstant, {}, constant.attributes);
  sources_.push_back(literal);
  return values_[literal.get()] = builder_.Parameter(constant.shape);
}

Recipe Precomputation::RecipeOf(ir::Value value) const {
  std::map<int, ir::Value> copies;  // in the graph's order
  for (ir::Values left = {value}; !left.empty();) {
    const ir::Value node = left.back();
    left.pop_back();
    if (copies.emplace(node->id, node).second) left = Joined(std::move(left), node->operands);
  }
  Recipe recipe;
  ir::Builder builder("recipe");
  for (auto& [id, node] : copies) {
    if (node->op == ir::Op::kParameter) recipe.sources.push_back(sources_[node->parameter_number()]);
    ir::Values operands;
    for (const ir::Value operand : node->operands) operands.push_back(copies.at(operand->id));
    node = node->op == ir::Op::kParameter ? builder.Parameter(node->shape)
                                          : builder.Emit(node->op, operands, node->attributes, node->regions);
  }
  recipe.graph = builder.Finish(copies.at(value->id));
  return recipe;
}

ir::ConstantValue Precomputation::Promise(ir::Value value) {
  Recipe recipe = RecipeOf(value);
  std::shared_ptr<const Literal> array = shares_ ? FindShared(recipe) : nullptr;
  if (array) {
    kept_.push_back(array);
  } else {
    const auto blank = std::make_shared<Literal>(AllocateLiteral(value->shape));
    promised_[blank.get()] = {std::move(recipe), blank};
    array = blank;
  }
  values_[array.get()] = value;
  return {array};
}

ir::ConstantValue Precomputation::Converted(const ir::ConstantValue& source, Literal (*make)(const Literal&)) {
  if (!shares_) return {std::make_shared<const Literal>(make(*source.literal))};
  const Recipe recipe = {nullptr, {source.literal}};
  if (!kept_.emplace_back(FindShared(recipe)))
    Share(recipe, kept_.back() = std::make_shared<const Literal>(make(*source.literal)));
  return {kept_.back()};
}

void Precomputation::Make(std::span<const Promised> batch) const {
  ir::Builder builder(kPrecomputation);
  std::unordered_map<const Literal*, ir::Value> parameters;
  std::vector<const void*> arguments;
  std::vector<void*> results;
  ir::Values roots;
  for (const auto& [recipe, array] : batch) {
    ir::Values sources;
    for (const auto& source : recipe.sources) {
      ir::Value& parameter = parameters[source.get()];
      if (parameter == nullptr) {
        parameter = builder.Parameter(source->shape());
        arguments.push_back(source->bytes().data());
      }
      sources.push_back(parameter);
    }
    roots.push_back(builder.Inline(*recipe.graph, sources));
    results.push_back(array->bytes().data());
  }
  const auto program = backend_.Compile(builder.Finish(builder.Tuple(std::move(roots))), options_);
  const runtime::Allocation scratch(program->scratch_bytes(), "folding constants");
  program->Run(arguments.data(), results.data(), scratch.data(), nullptr);
}

Weights Precomputation::Finish(const Graphs& graphs) {
  std::vector<Promised> left;
  int64 bytes = 0;
  ForEachFlowGraph(graphs, [&](const ir::Graph& graph) {
    for (const ir::Value node : graph.nodes()) {
      if (node->op != ir::Op::kConstant) continue;
      auto found = promised_.extract(node->Get<ir::ConstantValue>().literal.get());
      if (found) bytes += ByteSize(left.emplace_back(std::move(found.mapped())).array->shape());
    }
  });
  promised_.clear();
  sources_.clear();
  // Sources that nothing else holds are freed after their batch, so a large model takes several.
  constexpr int64 kBatches = 4;
  constexpr int64 kSmallestBatch = 16 << 20;
  while (!left.empty()) {
    auto first = left.end();
    for (int64 room = shares_ ? bytes + 1 : std::max(bytes / kBatches, kSmallestBatch);
         room > 0 && first != left.begin();)
      room -= ByteSize((--first)->array->shape());
    Make({first, left.end()});
    for (auto made = first; made != left.end() && shares_; ++made) Share(made->recipe, kept_.emplace_back(made->array));
    left.erase(first, left.end());
  }
  return std::move(kept_);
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

}  // namespace ingot::driver
