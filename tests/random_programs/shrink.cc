// Shrinking by dropping results, and by turning nodes into parameters that are given the nodes' values.
#include "interpreter/interpreter.h"
#include "ir/builder.h"
#include "random_programs/program.h"
#include "support/oracle.h"

namespace ingot::testing {
namespace {

using ir::Op;

std::vector<Literal> ValuesOfNodes(const Program& program) {
  std::vector<Literal> values;
  values.reserve(program.graph->nodes().size());
  for (ir::Value node : program.graph->nodes()) {
    std::vector<const Literal*> operands;
    for (ir::Value operand : node->operands) operands.push_back(&values[operand->id]);
    values.push_back(node->op == Op::kParameter ? WithDefaultLayout(program.arguments[node->parameter_number()])
                                                : interpreter::EvaluateNode(*node, operands));
  }
  return values;
}

// The program with only these results, and with a parameter in place of `cut`. Witnesses that remain stay results.
Program Reduced(const Program& program, const std::vector<Literal>& values, ir::Values results, ir::Value cut) {
  const ir::Values& nodes = program.graph->nodes();
  std::vector<bool> needed(nodes.size());
  for (ir::Value result : results) needed[result->id] = true;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (!needed[(*node)->id] || *node == cut) continue;
    for (ir::Value operand : (*node)->operands) needed[operand->id] = true;
  }
  for (ir::Value result : program.graph->results()) {
    if (needed[result->id] && IsInexact(*result) && std::ranges::count(results, result) == 0) results.push_back(result);
  }

  Program reduced{nullptr, {}, program.options, program.other_threads, program.machine, program.guard_ends};
  ir::Builder builder(program.graph->name());
  ir::Values copies(nodes.size());
  for (ir::Value node : nodes) {
    if (!needed[node->id]) continue;
    if (node == cut || node->op == Op::kParameter) {
      reduced.arguments.push_back(node == cut ? values[node->id] : program.arguments[node->parameter_number()]);
      copies[node->id] = builder.Parameter(reduced.arguments.back().shape());
      continue;
    }
    ir::Values operands = node->operands;
    for (ir::Value& operand : operands) operand = copies[operand->id];
    copies[node->id] = builder.Emit(node->op, operands, node->attributes, node->regions);
  }
  for (ir::Value& result : results) result = copies[result->id];
  reduced.graph = builder.Finish(builder.Tuple(results));
  return reduced;
}

// Nodes that are not parameters, then results.
std::pair<size_t, size_t> SizeOf(const Program& program) {
  return {program.graph->nodes().size() - program.arguments.size(), program.graph->results().size()};
}

bool ShrinkOnce(Program& program, const std::function<bool(const Program&)>& fails) {
  const ir::GraphPtr graph = program.graph;
  const std::vector<Literal> values = ValuesOfNodes(program);
  const auto attempt = [&](const ir::Values& results, ir::Value cut) {
    Program candidate = Reduced(program, values, results, cut);
    if (SizeOf(candidate) >= SizeOf(program) || !fails(candidate)) return false;
    program = std::move(candidate);
    return true;
  };
  const ir::Values results = graph->results();
  for (int64 i = 0; i < std::ssize(results); ++i) {
    if (attempt({results[i]}, nullptr) || attempt(Pick(results, Complement(std::ssize(results), {i})), nullptr))
      return true;
  }
  for (auto node = graph->nodes().rbegin(); node != graph->nodes().rend(); ++node) {
    if (!(*node)->shape.is_tuple() && attempt(results, *node)) return true;
  }
  return std::ranges::any_of(graph->nodes(),
                             [&](ir::Value node) { return !node->operands.empty() && attempt({node}, nullptr); });
}

}  // namespace

Program Shrink(Program program, const std::function<bool(const Program&)>& fails) {
  while (ShrinkOnce(program, fails)) {
  }
  return program;
}

}  // namespace ingot::testing
