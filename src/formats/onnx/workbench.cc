#include <ranges>

#include "base/error.h"
#include "formats/onnx/scope.h"
#include "interpreter/interpreter.h"

namespace ingot::formats::onnx {
namespace {

using ir::Op;

// In elements that the interpreter touches.
constexpr double kMostWork = 1 << 24;
constexpr size_t kMostQuestions = 1024;

double WorkOf(const ir::Node& node) {
  if (node.op == Op::kParameter || ir::IsControlFlow(node.op) || node.op == Op::kReduceWindow || node.HasEffects())
    return 2 * kMostWork;
  const auto elements = [](const Shape& shape) {
    return static_cast<double>(shape.is_tuple() ? ByteSize(shape) : ElementCount(shape));
  };
  double read = 1;
  for (const ir::Value operand : node.operands) read += elements(operand->shape);
  const bool is_product =
      node.op == Op::kDot || node.op == Op::kConvolution || node.op == Op::kFft || IsMatrixOp(node.op);
  return is_product ? read * elements(node.shape) : node.regions.empty() ? elements(node.shape) : read;
}

}  // namespace

Expr Workbench::Constant(const Array& array) { return {*this, Emit(Op::kConstant, {}, ir::ConstantValue{array})}; }

Array Workbench::IfKnown(ir::Value value) {
  std::map<int, ir::Value> needed;  // in the graph's order
  double work = 0;
  for (ir::Values left = {value}; !left.empty();) {
    const ir::Value node = left.back();
    left.pop_back();
    if (node->op == Op::kConstant) known_[node] = node->Get<ir::ConstantValue>().literal;
    if (known_.contains(node) || !needed.emplace(node->id, node).second) continue;
    work += WorkOf(*node);
    if (work > kMostWork) return nullptr;
    left = Joined(std::move(left), node->operands);
  }
  for (const auto& [id, node] : needed) {
    std::vector<const Literal*> operands;
    for (const ir::Value operand : node->operands) operands.push_back(known_.at(operand).get());
    known_[node] = std::make_shared<const Literal>(interpreter::EvaluateNode(*node, operands));
  }
  return known_.at(value);
}

Array Workbench::Known(ir::Value value, std::string_view what) {
  if (Array known = IfKnown(value)) return known;
  const std::optional<std::vector<Literal>>& answers = conversion_.specialization.answers;
  if (!is_entry_) Unsupported("{} decides a shape, but may differ each time that the subgraph runs", what);
  if (!answers) Unsupported("{} decides a shape, but depends on the values of the inputs, which are not given", what);
  if (conversion_.answered == kMostQuestions)
    TooLarge("over {} shapes depend on the values of the inputs", kMostQuestions);
  const ir::Values live = LiveValues();
  if (conversion_.answered == answers->size()) throw Question{FinishSegment(Joined({value}, live))};
  carried_ = Joined(std::move(carried_), live);
  segment_start_ = static_cast<int>(nodes().size());
  const Literal& answer = (*answers)[conversion_.answered++];
  Require(answer.shape() == value->shape, "an answer does not fit its question");
  return known_[value] = std::make_shared<const Literal>(answer);
}

Expr Workbench::Trimmed(const Tensor& tensor) {
  if (tensor.array.value == nullptr)
    Fail("a value is {}, expected a tensor", tensor.sequence ? "a sequence" : "missing");
  if (tensor.count.value == nullptr) return tensor.array;
  return Slice(tensor.array, tensor.padded_axis, 0,
               ElementAsInteger(*Known(tensor.count, "the length of an input"), 0));
}

// Whatever this leaves out is computed again, except for random numbers, which it never leaves out.
ir::Values Workbench::LiveValues() const {
  std::vector<bool> is_awaited(nodes().size());
  for (const Scope* scope : open_scopes) {
    for (const Tensor* tensor : scope->Awaited()) {
      const Expr origin = tensor->codes.value != nullptr       ? tensor->codes
                          : tensor->unrounded.value != nullptr ? tensor->unrounded
                                                               : tensor->array;
      for (const Expr x : Joined(tensor->sequence.value_or(Exprs()), {origin, tensor->count})) {
        if (x.value != nullptr) is_awaited[x->id] = true;
      }
    }
  }
  ir::Values live;
  std::vector<bool> varies;
  for (const ir::Value node : nodes()) {
    const bool is_random = node->op == Op::kRng;
    varies.push_back(!known_.contains(node) &&
                     (is_random || node->op == Op::kParameter || node->HasEffects() ||
                      std::ranges::any_of(node->operands, [&](ir::Value x) { return varies[x->id]; })));
    if (node->id >= segment_start_ && node->op != Op::kParameter && varies.back() &&
        (is_awaited[node->id] || is_random))
      live.push_back(node);
  }
  return live;
}

ir::GraphPtr Workbench::FinishSegment(const ir::Values& results) const {
  ir::Builder segment("main");
  ir::Values copies(nodes().size());
  for (const ir::Value node : nodes()) {
    if (node->op == Op::kParameter)
      copies[node->id] = segment.Parameter(node->shape, node->Get<ir::ParameterInfo>().name);
  }
  for (const ir::Value node : carried_) copies[node->id] = segment.Parameter(node->shape);
  const auto known_of = [&](ir::Value node) { return node->shape.is_tuple() ? known_.end() : known_.find(node); };
  std::vector<bool> is_needed(nodes().size());
  for (const ir::Value result : results) is_needed[result->id] = true;
  for (const ir::Value node : std::views::reverse(nodes())) {
    if (node->HasEffects() && (node->op != Op::kHostCall || node->id >= segment_start_)) is_needed[node->id] = true;
    if (!is_needed[node->id] || copies[node->id] != nullptr || known_of(node) != known_.end()) continue;
    for (const ir::Value operand : node->operands) is_needed[operand->id] = true;
  }
  for (const ir::Value node : nodes()) {
    if (copies[node->id] != nullptr || !is_needed[node->id]) continue;
    segment.set_location(node->location);
    const auto known = known_of(node);
    copies[node->id] = known != known_.end() && node->op != Op::kConstant
                           ? segment.Emit(Op::kConstant, {}, ir::ConstantValue{known->second})
                           : segment.Copy(*node, Mapped(node->operands, copies));
  }
  segment.set_location({});
  return segment.Finish(segment.Pack(Mapped(results, copies)));
}

}  // namespace ingot::formats::onnx
