// Errors add up along a program, so its results say little about any one operation. Each is therefore checked on the
// operands that the compiled code gave it, in a copy of the program that returns every value. That copy is fused less
// than the program, so the two are then compared with each other.
#include "cli/verify.h"

#include <unordered_map>

#include "base/error.h"
#include "cli/differences.h"
#include "cli/host.h"
#include "driver/compiled_graph.h"
#include "driver/prepare.h"
#include "interpreter/interpreter.h"
#include "ir/builder.h"
#include "passes/structure.h"

namespace ingot::cli {
namespace {

using ir::Op;

// The graph with these of its nodes, in a tuple, as its result.
ir::GraphPtr Returning(const ir::Graph& graph, ir::Values nodes) {
  ir::Builder b(graph.name());
  ir::Values copies;
  for (const ir::Value node : graph.nodes()) {
    ir::Values operands = Mapped(node->operands, copies);
    b.set_location(node->location);
    copies.push_back(b.Emit(node->op, std::move(operands), node->attributes, node->regions));
  }
  return b.Finish(b.Tuple(Mapped(std::move(nodes), copies)));
}

// For each node, whether it has only one right value.
std::vector<bool> ExactNodes(const ir::Graph& graph) {
  std::vector<bool> exact;
  for (const ir::Value node : graph.nodes()) {
    exact.push_back(IsExact(*node) && std::ranges::all_of(node->operands, [&](ir::Value x) { return exact[x->id]; }));
  }
  return exact;
}

[[noreturn]] void Report(const ir::Node& node, std::string_view what, const std::string& difference) {
  Fail("verification failed: {}: {} giving {} {}: {}", node.location.ToString(), InfoOf(node.op).name,
       ToString(node.shape), what, difference);
}

class Verifier {
 public:
  explicit Verifier(const Options& options) : options_(options) { options_.dump_folder.clear(); }

  int64 count() const { return count_; }

  // Returns the values of all nodes, as a tuple.
  Literal CheckEachNode(const ir::Graph& graph, const std::vector<Literal>& arguments) {
    std::unique_ptr<driver::CompiledGraph>& compiled = exposed_[&graph];
    const bool first_time = !compiled;
    if (first_time) compiled = std::make_unique<driver::CompiledGraph>(Returning(graph, graph.nodes()), options_);
    Literal values = compiled->Run(arguments, &host_);
    for (const ir::Value node : graph.nodes()) {
      if (node->op == Op::kParameter || node->op == Op::kHostCall) continue;
      std::vector<const Literal*> operands;
      for (const ir::Value operand : node->operands) operands.push_back(&values.element(operand->id));
      CheckNode(*node, operands, values.element(node->id));
      count_ += first_time ? 1 : 0;
    }
    return values;
  }

  // Walks from the root towards the first node that is wrong when only it is asked for.
  void CheckFused(const ir::Graph& graph, const std::vector<Literal>& arguments, const Literal& values) {
    const std::vector<bool> exact = ExactNodes(graph);
    const auto difference = [&](const ir::Values& nodes) -> std::pair<ir::Value, std::string> {
      const Literal fused = driver::CompiledGraph(Returning(graph, nodes), options_).Run(arguments, &host_);
      for (int64 i = 0; i < std::ssize(nodes); ++i) {
        const bool bitwise = exact[nodes[i]->id] && !options_.fast_math;
        if (auto found = Difference(fused.element(i), values.element(nodes[i]->id), bitwise)) return {nodes[i], *found};
      }
      return {};
    };
    auto wrong = difference(graph.results());
    if (wrong.first == nullptr) return;
    for (size_t i = 0; i < wrong.first->operands.size();) {
      auto earlier = difference({wrong.first->operands[i++]});
      if (earlier.first == nullptr) continue;
      wrong = std::move(earlier);
      i = 0;
    }
    Report(*wrong.first, "differs from the interpreter once it is optimized with its operands", wrong.second);
  }

 private:
  Literal Step(const ir::Graph& region, const std::vector<Literal>& arguments) {
    return CheckEachNode(region, arguments).element(region.root()->id);
  }

  // The value of a loop or a branch, found by checking the nodes of its regions each time they run.
  Literal StepThrough(const ir::Node& node, const std::vector<const Literal*>& operands) {
    std::vector<Literal> state;
    state.reserve(operands.size());
    for (const Literal* operand : operands) state.push_back(*operand);
    if (node.op == Op::kConditional) {
      const int64 selector = ElementAsInteger(state[0], 0);
      const int64 last = std::ssize(node.regions) - 1;
      const int64 branch = node.operands[0]->type() == PRED ? 1 - selector : selector;
      state.erase(state.begin());
      return Step(*node.regions[branch < 0 || branch > last ? last : branch], state);
    }
    while (ElementAsInteger(Step(*node.regions[0], state), 0) != 0) {
      const Literal next = Step(*node.regions[1], state);
      for (int64 i = 0; i < std::ssize(state); ++i) state[i] = state.size() == 1 ? next : next.element(i);
    }
    return state.size() == 1 ? std::move(state[0]) : Literal::Tuple(std::move(state));
  }

  void CheckNode(const ir::Node& node, const std::vector<const Literal*>& operands, const Literal& value) {
    std::optional<std::string> difference;
    if (ir::IsControlFlow(node.op)) {
      difference = Difference(value, StepThrough(node, operands), IsExact(node) && !options_.fast_math);
    } else {
      const Literal expected = interpreter::EvaluateNode(node, operands, &host_);
      difference = options_.fast_math && !ir::IsMatrixOp(node.op)
                       ? Difference(value, expected, /*bitwise=*/false)
                       : DifferenceBeyondBound(node, operands, value, expected);
    }
    if (difference) Report(node, "differs from the interpreter", *difference);
  }

  Options options_;
  CheckingHost host_;
  std::unordered_map<const ir::Graph*, std::unique_ptr<driver::CompiledGraph>> exposed_;
  int64 count_ = 0;
};

}  // namespace

int64 Verify(const ir::GraphPtr& graph, std::vector<Literal> arguments, const Options& options) {
  const ir::GraphPtr plain = passes::InlineCalls(driver::Prepare(graph));
  if (plain->parameters().size() > arguments.size())
    arguments.emplace_back(plain->parameters().back()->shape);  // a seed
  Verifier verifier(options);
  verifier.CheckFused(*plain, arguments, verifier.CheckEachNode(*plain, arguments));
  return verifier.count();
}

}  // namespace ingot::cli
