#include <unordered_map>

#include "ir/rewrite.h"
#include "passes/structure.h"

namespace ingot::passes {
namespace {

using ir::Op;

// JAX gives no source for the ops of its own functions, but does for the calls of them.
bool SaysMore(const ir::Location& own, const ir::Location& caller) {
  return own.line > 0 && (!own.is_stand_in || caller.is_stand_in || caller.line == 0);
}

// Works from the outside in, so that a node is copied once however deep the calls are.
class Inliner {
 public:
  explicit Inliner(bool keeps_derivatives) : keeps_derivatives_(keeps_derivatives) {}

  ir::GraphPtr Run(const ir::Graph& graph) {
    if (const auto found = done_.find(&graph); found != done_.end()) return found->second;
    ir::Builder builder(graph.name());
    return done_[&graph] = builder.Finish(Copy(builder, graph, nullptr));
  }

 private:
  // Without arguments, parameters stay parameters.
  ir::Value Copy(ir::Builder& builder, const ir::Graph& graph, const ir::Values* arguments) {
    const ir::Location caller = builder.location();
    ir::Values copies;
    copies.reserve(graph.nodes().size());
    for (ir::Value node : graph.nodes()) {
      ir::Values operands = Mapped(node->operands, copies);
      builder.set_location(SaysMore(node->location, caller) ? node->location : caller);
      if (node->op == Op::kParameter && arguments != nullptr) {
        copies.push_back((*arguments)[node->parameter_number()]);
      } else if (node->op == Op::kCall &&
                 !(keeps_derivatives_ && std::holds_alternative<ir::Derivative>(node->attributes))) {
        copies.push_back(Copy(builder, *node->regions[0], &operands));
      } else {
        std::vector<ir::GraphPtr> regions;
        for (const ir::GraphPtr& region : node->regions) regions.push_back(Run(*region));
        copies.push_back(builder.Emit(node->op, std::move(operands), node->attributes, std::move(regions)));
      }
    }
    return copies[graph.root()->id];
  }

  bool keeps_derivatives_;
  std::unordered_map<const ir::Graph*, ir::GraphPtr> done_;
};

}  // namespace

ir::GraphPtr InlineCalls(const ir::GraphPtr& graph, bool keeps_derivatives) {
  if (!ir::AnyNode(*graph, [](const ir::Node& node) { return node.op == Op::kCall; })) return graph;
  return Inliner(keeps_derivatives).Run(*graph);
}

}  // namespace ingot::passes
