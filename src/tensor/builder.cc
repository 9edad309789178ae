// Between tensors, computations and the builder's handles.
#include "ingot/tensor/builder.h"

#include "client/builder_state.h"
#include "tensor/tracing.h"

namespace ingot {
namespace {

ir::Value Nested(ir::Builder& builder, const Shape& shape, ops::Exprs::const_iterator& next) {
  if (!shape.is_tuple()) return *next++;
  ir::Values elements;
  for (const Shape& element : shape.tuple_shapes()) elements.push_back(Nested(builder, element, next));
  return builder.Tuple(std::move(elements));
}

ops::Exprs Unnested(ops::Expr value) {
  if (!value->shape.is_tuple()) return {value};
  ops::Exprs arrays;
  for (const ops::Expr element : transforms::ArraysOf(value)) arrays = Joined(std::move(arrays), Unnested(element));
  return arrays;
}

Tensors Applied(const tensor::Site& site, const ir::GraphPtr& graph, const Tensors& arguments) {
  return tensor::Emit(site, arguments, {false}, [&](ir::Builder& builder, ops::Exprs x) {
    const std::vector<Shape> parameters = ir::ShapesOf(graph->parameters());
    const std::vector<Shape> arrays = Leaves(ShapeUtil::MakeTupleShape(parameters));
    for (size_t i = 0; i < std::min(x.size(), arrays.size()); ++i) {
      if (tensor::Adopts(arguments[i], arrays[i].element_type())) x[i] = ops::Convert(x[i], arrays[i].element_type());
    }
    if (transforms::ShapesOf(x) != arrays)
      Fail("'{}' takes {}", graph->name(), ToString(ShapeUtil::MakeTupleShape(arrays)));
    ir::Values operands;
    auto next = x.cbegin();
    for (const Shape& parameter : parameters) operands.push_back(Nested(builder, parameter, next));
    return Unnested({builder, builder.Emit(ir::Op::kCall, operands, {}, {graph})});
  });
}

}  // namespace

Tensors Call(const Computation& computation, const Tensors& arguments, CallSite site) {
  Tensors results = tensor::Attempt({"Call", site}, arguments, [&] {
    return Applied({"Call", site}, internal::GraphOf(computation), arguments);
  });
  // An error stands for each.
  if (results.size() == 1)
    results.resize(std::max<size_t>(Leaves(computation.result_shape()).size(), 1), Tensor(results[0]));
  return results;
}

Tensors internal::RunWithBuilder(const Tensors& arguments, const BuildingFunction& function, size_t count,
                                 CallSite site) {
  return tensor::Attempt({"WithBuilder", site}, arguments, [&] {
    tensor::ThrowErrors(arguments);
    ComputationBuilder builder(&internal::SharedClient(), "built");
    std::vector<ComputationDataHandle> handles;
    for (const Tensor& argument : arguments)
      handles.push_back(builder.Parameter(std::ssize(handles), argument.shape(), "", site));
    static_cast<void>(builder.SetReturnValue(function(builder, handles), site));  // Build reports it too
    const StatusOr<std::unique_ptr<Computation>> built = builder.Build(site);
    if (!built.ok()) throw tensor::EarlierError(built.status());
    const size_t found = Leaves(built.ValueOrDie()->result_shape()).size();
    if (found != count) Fail("the function returns {} arrays; call WithBuilder<{}>", found, found);
    return Applied({"WithBuilder", site}, internal::GraphOf(*built.ValueOrDie()), arguments);
  });
}

ComputationDataHandle WithTensors(ComputationBuilder& builder, ArraySlice<ComputationDataHandle> arguments,
                                  const std::function<Tensor(const Tensors&)>& function, CallSite site) {
  return internal::Access::StateOf(builder)->Enqueue(
      "WithTensors", site, arguments, [&](ir::Builder& b, const ir::Values& operands) {
        Tensors described;
        for (const ir::Value operand : operands) {
          if (operand->shape.is_tuple()) Fail("expected arrays");
          described.push_back(tensor::Described(operand->shape, false));
        }
        const tensor::TracedFunction traced = tensor::TraceFunction(
            {"WithTensors", site}, described, [&](const Tensors& x) { return Tensors(1, function(x)); });
        if (!traced.captured.empty()) Fail("the function captures a traced tensor, which the builder cannot see");
        return b.Inline(*traced.graph, operands);
      });
}

}  // namespace ingot
