#include "tensor/tracing.h"

#include <unordered_map>

#include "backends/builtin.h"
#include "client/builder_state.h"
#include "interpreter/interpreter.h"
#include "ir/rewrite.h"
#include "runtime/host.h"

namespace ingot::tensor {
namespace {

// Up to this many elements the interpreter is done before the compiler would be.
constexpr int64 kMostInterpretedElements = 1024;

// A function that is being traced. Those of one thread nest.
class Scope {
 public:
  explicit Scope(const Site& site) : builder(std::string(site.name)), outer_(std::exchange(innermost, this)) {
    builder.set_location(site.location());
  }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() { innermost = outer_; }

  Tensor Export(ir::Value node, bool is_weak) const {
    return TensorAccess::Make({.shape = node->shape, .is_weak = is_weak, .node = node, .scope = number_});
  }

  // Values become constants, and arrays of the scopes around become further parameters.
  Expr Import(const Tensor& tensor) {
    const TensorState& state = StateOf(tensor);
    if (state.scope == number_) return {builder, state.node};
    if (const auto found = imports_.find(&state); found != imports_.end()) return {builder, found->second.second};
    if (!state.literal && !IsWithin(state.scope)) RefuseStray(tensor);
    if (!state.literal) captured.push_back(tensor);
    const ir::Value node = state.literal ? builder.Emit(Op::kConstant, {}, ir::ConstantValue{state.literal})
                                         : builder.Parameter(state.shape);
    imports_.emplace(&state, std::pair(tensor, node));
    return {builder, node};
  }

  [[noreturn]] static void RefuseStray(const Tensor& tensor) {
    Fail(
        "a traced {} is used outside the function that made it, or on another thread; return it from that function "
        "instead",
        ToString(tensor.shape()));
  }

  static thread_local Scope* innermost;
  Builder builder;
  Tensors captured;
  Status error;  // the first

 private:
  bool IsWithin(uint64 number) const { return number_ == number || (outer_ != nullptr && outer_->IsWithin(number)); }
  static uint64 NextNumber() {
    static std::atomic<uint64> count = 0;
    return ++count;
  }

  Scope* outer_;
  uint64 number_ = NextNumber();
  std::unordered_map<const TensorState*, std::pair<Tensor, ir::Value>> imports_;  // the tensor keeps its key alive
};

thread_local Scope* Scope::innermost = nullptr;

bool IsTiny(const ir::Graph& graph) {
  return !ir::AnyNode(graph, [](const ir::Node& node) {
    return node.op == Op::kWhile || node.op == Op::kHostCall || node.op == Op::kRng ||
           (!node.shape.is_tuple() && node.size() > kMostInterpretedElements);
  });
}

std::vector<Literal> CompileAndRun(const GraphPtr& graph, const std::vector<const Literal*>& arguments) {
  Options options = Options::FromEnvironment();
  options.cache_folder.clear();  // single operations would only litter it
  backends::RegisterBuiltins();
  const driver::CompiledGraph code(graph, options);
  std::vector<const void*> inputs;
  for (const Literal* argument : arguments) inputs.push_back(argument->bytes().data());
  std::vector<Literal> results;
  std::vector<void*> outputs;
  for (const Shape& array : Leaves(graph->root()->shape))
    outputs.push_back(results.emplace_back(AllocateLiteral(array)).bytes().data());
  const driver::RngState before = {code.uses_rng() ? SeedFromEnvironment() : 0, 0};
  driver::RngState after;
  inputs.push_back(before.data());
  outputs.push_back(after.data());
  runtime::DefaultHost host;
  code.RunOnHostArrays(inputs.data(), outputs.data(), &host);
  return results;
}

// The user's own exception is no bug of Ingot's.
Tensors Calling(const FlatFunction& function, const Tensors& arguments) {
  try {
    return function(arguments);
  } catch (const Error&) {
    throw;
  } catch (const std::exception& thrown) {
    Fail("the function threw an exception: {}", thrown.what());
  }
}

}  // namespace

Tensors Attempt(const Site& site, const Tensors& operands, const std::function<Tensors()>& body) {
  Tensors results;
  const Status status = Guard([&] {
    try {
      results = body();
    } catch (const EarlierError&) {
      throw;
    } catch (const Error& error) {
      throw Error(error.code(), internal::Reworded(error.what(), site.call, site.name, ShapesOf(operands)));
    }
  });
  if (status.ok()) return results;
  if (Scope::innermost != nullptr && Scope::innermost->error.ok()) Scope::innermost->error = status;
  return Tensors(1, internal::FailedTensor(status));
}

Tensors Evaluated(const GraphPtr& graph, const Tensors& arguments, const Mask& weak) {
  std::vector<const Literal*> values;
  for (const Tensor& argument : arguments) {
    if (!StateOf(argument).literal) Scope::RefuseStray(argument);
    values.push_back(StateOf(argument).literal.get());
  }
  std::vector<Literal> arrays;
  if (IsTiny(*graph)) {
    const Literal packed = interpreter::EvaluateByReference(*graph, values);
    for (const Literal* array : Leaves(packed)) arrays.push_back(*array);
  } else {
    arrays = CompileAndRun(graph, values);
  }
  Tensors results;
  for (Literal& array : arrays) results.push_back(Holding(std::move(array), weak[results.size()]));
  return results;
}

Tensors Invoke(const GraphPtr& graph, const Tensors& arguments, const Mask& weak) {
  Scope* scope = Scope::innermost;
  const auto has_values = [](const Tensor& x) { return StateOf(x).literal != nullptr; };
  if (scope == nullptr || (std::ranges::all_of(arguments, has_values) && IsTiny(*graph)))
    return Evaluated(graph, arguments, weak);
  Exprs imported;
  for (const Tensor& argument : arguments) imported.push_back(scope->Import(argument));
  Tensors results;
  for (const Expr result : Inlined(scope->builder, *graph, imported))
    results.push_back(scope->Export(result, weak[results.size()]));
  return results;
}

Tensors Emit(const Site& site, const Tensors& operands, const Mask& weak, const GraphBody& body) {
  ThrowErrors(operands);
  const GraphPtr graph = transforms::MakeGraph(std::string(site.name), site.location(), ShapesOf(operands), body);
  return Invoke(graph, operands, weak.size() == 1 ? Mask(graph->results().size(), weak[0]) : weak);
}

GraphPtr Conversion(const Shape& array, PrimitiveType type) {
  return transforms::MakeGraph("convert", {}, {array},
                               [&](Builder&, const Exprs& x) -> Exprs { return {ops::Convert(x[0], type)}; });
}

Tensors Operation::Results(const std::function<Exprs(const Exprs&)>& body) const {
  return Attempt(site, operands, [&] {
    ThrowErrors(operands);
    if (operands.empty()) Fail("expected at least one array");
    const Promoted common = Promote(Sublist(operands, 0, promoted), kind);
    return Emit(site, operands, {common.is_weak}, [&](Builder&, Exprs x) {
      for (size_t i = 0; i < promoted; ++i) x[i] = ops::Convert(x[i], common.type);
      return body(x);
    });
  });
}

Tensor Operation::Result(const std::function<Expr(const Exprs&)>& body) const {
  return Results([&](const Exprs& x) -> Exprs { return {body(x)}; })[0];
}

Mask WeakOnes(const Tensors& tensors) {
  Mask mask;
  for (const Tensor& each : tensors) mask.push_back(IsWeak(each));
  return mask;
}

TracedFunction TraceFunction(const Site& site, const Tensors& arguments, const FlatFunction& function) {
  Scope scope(site);
  Tensors parameters;
  for (const Tensor& argument : arguments)
    parameters.push_back(argument.ok() ? scope.Export(scope.builder.Parameter(argument.shape()), IsWeak(argument))
                                       : argument);
  const Tensors results = Calling(function, parameters);
  ThrowErrors(arguments);
  if (!scope.error.ok()) throw EarlierError(scope.error);
  ThrowErrors(results);
  ir::Values roots;
  for (const Tensor& result : results) roots.push_back(scope.Import(result));
  return {scope.builder.Finish(scope.builder.Pack(std::move(roots))), std::move(scope.captured), results};
}

Tensor RowOf(const Site& site, const Tensor& rows) {
  return Attempt(site, {rows}, [&] {
    ThrowErrors({rows});
    if (rows.rank() == 0) Fail("a scalar has no rows; capture it instead");
    return Tensors(1, Described(ArrayShape(rows.type(), After(rows.dimensions(), 1)), IsWeak(rows)));
  })[0];
}

int64 CommonRowCount(const Tensors& arrays) {
  if (arrays.empty()) Fail("expected at least one array to take rows from");
  const int64 count = arrays[0].dimensions()[0];
  for (const Tensor& array : arrays) {
    if (array.dimensions()[0] != count)
      Fail("the arrays have {} and {} rows, expected equal numbers", count, array.dimensions()[0]);
  }
  return count;
}

}  // namespace ingot::tensor

bool ingot::internal::IsTracing() { return tensor::Scope::innermost != nullptr; }
