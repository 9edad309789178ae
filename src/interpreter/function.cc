#include "interpreter/function.h"

#include "interpreter/interpreter.h"
#include "ir/rewrite.h"

namespace ingot::interpreter {

Function::Function(const ir::Graph& region, ir::Host* host, std::vector<const Literal*> whole)
    : region_(region),
      host_(host),
      whole_(std::move(whole)),
      is_scalar_(whole_.empty() && ir::IsScalarFunction(region)),
      slots_(region.nodes().size()) {
  for (ir::Value parameter : region.parameters()) parameters_.push_back(parameter->id);
  if (!is_scalar_) {
    for (size_t i = 0; i < Leaves(region.root()->shape).size(); ++i) {
      results_.push_back(static_cast<int>(slots_.size()));
      slots_.emplace_back();
    }
    return;
  }
  for (ir::Value result : region.results()) results_.push_back(result->id);
  for (ir::Value node : region.nodes()) {
    if (node->op == ir::Op::kConstant) slots_[node->id] = Reader(*node->Get<ir::ConstantValue>().literal)[0];
    if (node->operands.empty() || node->op == ir::Op::kTuple) continue;
    Step step{node, &InfoOf(node->operands.back()->type()), {}};
    for (size_t i = 0; i < node->operands.size(); ++i) step.operands[i] = node->operands[i]->id;
    steps_.push_back(step);
  }
}

void Function::Call() {
  if (!is_scalar_) CallOnLiterals();
  for (const auto& [node, type, operands] : steps_) {
    slots_[node->id] = Apply(*node, *type, slots_[operands[0]], slots_[operands[1]], slots_[operands[2]]);
  }
}

void Function::CallOnLiterals() {
  std::vector<Literal> scalars(parameters_.size() - whole_.size());
  std::vector<const Literal*> arguments;
  for (size_t i = 0; i < scalars.size(); ++i) {
    scalars[i] = Literal(region_.parameters()[i]->shape);
    Store(scalars[i], 0, argument(i));
    arguments.push_back(&scalars[i]);
  }
  const Literal value = EvaluateByReference(region_, Joined(arguments, whole_), host_);
  const std::vector<const Literal*> leaves = Leaves(value);
  for (size_t i = 0; i < leaves.size(); ++i) slots_[results_[i]] = Reader(*leaves[i])[0];
}

}  // namespace ingot::interpreter
