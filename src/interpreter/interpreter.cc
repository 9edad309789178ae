// The walk over a graph: tuples, control flow, and handing each array op to its family.
#include "interpreter/interpreter.h"

#include "base/error.h"
#include "interpreter/arrays.h"
#include "interpreter/element.h"
#include "ir/accumulation.h"
#include "ir/rewrite.h"

namespace ingot::interpreter {
namespace {

using ir::Op;

// A value whose arrays are shared, so that tuples and loop states are cheap to pass.
struct Datum {
  std::shared_ptr<const Literal> array;  // null in a tuple
  std::vector<Datum> elements;
};
using Data = std::vector<Datum>;

// A view of the literal, which `owner`, if any, keeps alive.
Datum Borrow(const Literal& literal, const std::shared_ptr<const Literal>& owner = nullptr) {
  if (!literal.shape().is_tuple()) return {std::shared_ptr<const Literal>(owner, &literal)};
  Datum tuple;
  for (int64 i = 0; i < std::ssize(literal.shape().tuple_shapes()); ++i) {
    tuple.elements.push_back(Borrow(literal.element(i), owner));
  }
  return tuple;
}

Datum Own(Literal literal) {
  const auto owner = std::make_shared<Literal>(std::move(literal));
  return Borrow(*owner, owner);
}

// Moves an array out if nothing else refers to it. Constants and arguments have no owner here.
Literal Release(Datum datum) {
  if (datum.array.use_count() == 1) return std::move(*std::const_pointer_cast<Literal>(datum.array));
  if (datum.array) return *datum.array;
  std::vector<Literal> elements;
  for (Datum& element : datum.elements) elements.push_back(Release(std::move(element)));
  return Literal::Tuple(std::move(elements));
}

void AppendArrays(const Data& data, Operands& arrays) {
  for (const Datum& datum : data) {
    if (datum.array) arrays.push_back(datum.array.get());
    AppendArrays(datum.elements, arrays);
  }
}

Literal EvaluateElementwise(const ir::Node& node, const Operands& operands) {
  Literal result = AllocateLiteral(node.shape);
  const TypeInfo& type = InfoOf(node.operands.back()->type());
  const Reader a(*operands.front());
  const Reader b(*operands[operands.size() / 2]);
  const Reader c(*operands.back());
  for (int64 i = 0, count = node.size(); i < count; ++i) Store(result, i, Apply(node, type, a[i], b[i], c[i]));
  return result;
}

class Evaluator {
 public:
  explicit Evaluator(ir::Host* host) : host_(host) {}

  Datum Run(const ir::Graph& graph, Data arguments) {
    Data values(graph.nodes().size());
    std::vector<int> uses(values.size());
    ++uses[graph.root()->id];
    for (ir::Value node : graph.nodes()) {
      for (ir::Value operand : node->operands) ++uses[operand->id];
    }
    for (ir::Value node : graph.nodes()) {
      Data operands;
      operands.reserve(node->operands.size());
      for (ir::Value operand : node->operands) {
        Datum& value = values[operand->id];
        operands.push_back(--uses[operand->id] == 0 ? std::move(value) : value);
      }
      values[node->id] = node->op == Op::kParameter ? std::move(arguments[node->parameter_number()])
                                                    : Step(*node, std::move(operands));
    }
    return std::move(values[graph.root()->id]);
  }

  Datum Step(const ir::Node& node, Data operands) {
    switch (node.op) {
      case Op::kConstant: return Borrow(*node.Get<ir::ConstantValue>().literal);
      case Op::kTuple: return {nullptr, std::move(operands)};
      case Op::kGetTupleElement: return std::move(operands[0].elements[node.Get<int64>()]);
      case Op::kBarrier: return std::move(operands[0]);
      case Op::kStream:
      case Op::kCall: return Run(*node.regions[0], std::move(operands));
      case Op::kWhile: return While(node, std::move(operands));
      case Op::kConditional: return Conditional(node, std::move(operands));
      default: break;
    }
    if (ir::AccumulatesInF32(node) && !IsKeptWide(node)) {
      ir::Builder builder("widened");
      ir::Values parameters;
      for (ir::Value operand : node.operands) parameters.push_back(builder.Parameter(operand->shape));
      return Run(*builder.Finish(ir::InF32(builder, node, parameters)), std::move(operands));
    }
    Operands arrays;
    AppendArrays(operands, arrays);
    if (node.op != Op::kDynamicUpdateSlice && node.op != Op::kScatter) return Own(Compute(node, arrays));
    std::vector<Literal> targets(node.op == Op::kScatter ? operands.size() / 2 : 1);
    // A copy leaves the array in place, since it may also be another operand.
    for (size_t i = 0; i < targets.size(); ++i) {
      targets[i] = operands[i].array.use_count() == 1 ? Release(std::move(operands[i])) : *arrays[i];
    }
    if (node.op == Op::kScatter) {
      Scatter(node, arrays, targets, host_);
    } else {
      UpdateSlice(arrays, targets[0]);
    }
    return Own(FromLeaves(node.shape, std::move(targets)));
  }

 private:
  // Plain sums and products are carried in a type that is wider still.
  static bool IsKeptWide(const ir::Node& node) {
    const std::optional<Op> op = ir::BinaryOpOf(*node.regions[0]);
    return node.op != Op::kScatter && (op == Op::kAdd || op == Op::kMul);
  }

  Literal Compute(const ir::Node& node, const Operands& arrays) {
    if (ir::IsMatrixOp(node.op)) return EvaluateMatrixOp(node, arrays);
    switch (node.op) {
      case Op::kGather: return EvaluateGather(node, arrays);
      case Op::kDot:
      case Op::kConvolution: return EvaluateContraction(node, arrays);
      case Op::kFft: return EvaluateFft(node, *arrays[0]);
      case Op::kRngBits: return EvaluateRngBits(node, *arrays[0]);
      case Op::kHostCall: return CallHost(node, arrays);
      case Op::kReduce:
      case Op::kReduceWindow:
      case Op::kScan:
      case Op::kSelectAndScatter:
      case Op::kMap:
      case Op::kSort:
      case Op::kTopK: return EvaluateReduction(node, arrays, host_);
      case Op::kParameter:
      case Op::kRng: InternalError("a parameter or an rng op cannot be evaluated by itself");
      default: return ir::IsElementwise(node.op) ? EvaluateElementwise(node, arrays) : EvaluateMovement(node, arrays);
    }
  }

  Datum While(const ir::Node& node, Data state) {
    const std::atomic<int32>* cancel = host_ != nullptr ? host_->cancel_flag() : nullptr;
    while (ElementBits(*Run(*node.regions[0], state).array, 0) != 0) {
      if (cancel != nullptr && *cancel != 0) throw Error(StatusCode::kCancelled, "the execution was cancelled");
      Datum next = Run(*node.regions[1], std::move(state));
      if (node.operands.size() == 1) {
        state = Data(1);
        state[0] = std::move(next);
      } else {
        state = std::move(next.elements);
      }
    }
    return state.size() == 1 ? std::move(state[0]) : Datum{nullptr, std::move(state)};
  }

  Datum Conditional(const ir::Node& node, Data operands) {
    int64 branch = ElementAsInteger(*operands[0].array, 0);
    if (node.operands[0]->type() == PRED) branch = 1 - branch;
    if (branch < 0 || branch >= std::ssize(node.regions)) branch = std::ssize(node.regions) - 1;
    operands.erase(operands.begin());
    return Run(*node.regions[branch], std::move(operands));
  }

  Literal CallHost(const ir::Node& node, const Operands& arrays) {
    if (host_ == nullptr) Fail("the program calls its host, but it is being evaluated without one");
    std::vector<const void*> inputs;
    for (const Literal* array : arrays) inputs.push_back(array->bytes().data());
    std::vector<Literal> results;
    for (const Shape& shape : Leaves(node.shape)) results.push_back(AllocateLiteral(shape));
    std::vector<void*> outputs;
    outputs.reserve(results.size());
    for (Literal& result : results) outputs.push_back(result.bytes().data());
    host_->Call(node.Get<ir::HostCallSpec>().site, inputs.data(), outputs.data());
    return FromLeaves(node.shape, std::move(results));
  }

  ir::Host* host_;
};

Data ViewsOf(const std::vector<const Literal*>& literals, const ir::Values& expected) {
  Require(literals.size() == expected.size(), "the interpreter was given the wrong number of values");
  Data views;
  for (size_t i = 0; i < literals.size(); ++i) {
    Require(literals[i]->shape() == expected[i]->shape, "the interpreter was given a value of the wrong shape");
    views.push_back(Borrow(*literals[i]));
  }
  return views;
}

}  // namespace

Literal EvaluateByReference(const ir::Graph& graph, const std::vector<const Literal*>& arguments, ir::Host* host) {
  return Release(Evaluator(host).Run(graph, ViewsOf(arguments, graph.parameters())));
}

Literal Evaluate(const ir::Graph& graph, const std::vector<Literal>& arguments, ir::Host* host) {
  std::vector<const Literal*> references;
  references.reserve(arguments.size());
  for (const Literal& argument : arguments) references.push_back(&argument);
  return EvaluateByReference(graph, references, host);
}

Literal EvaluateNode(const ir::Node& node, const std::vector<const Literal*>& operands, ir::Host* host) {
  return Release(Evaluator(host).Step(node, ViewsOf(operands, node.operands)));
}

}  // namespace ingot::interpreter
