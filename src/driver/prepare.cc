#include "driver/prepare.h"

#include "base/error.h"
#include "ir/rewrite.h"
#include "passes/collectives.h"
#include "passes/decompose.h"

namespace ingot::driver {
namespace {

using ir::Op;

Dims MajorToMinor(const Shape& array) {
  return {array.layout().minor_to_major.rbegin(), array.layout().minor_to_major.rend()};
}

// The shape in the default layout that has the same bytes.
Shape Physical(const Shape& shape) {
  if (!shape.is_tuple()) {
    const Dims& padded = shape.layout().padded_dimensions;
    return ArrayShape(shape.element_type(), Pick(padded.empty() ? shape.dimensions() : padded, MajorToMinor(shape)));
  }
  std::vector<Shape> elements;
  for (const Shape& element : shape.tuple_shapes()) elements.push_back(Physical(element));
  return ShapeUtil::MakeTupleShape(elements);
}

ir::Value Logical(ir::Builder& builder, const Shape& shape, ir::Value physical) {
  if (shape == physical->shape) return physical;
  if (!shape.is_tuple()) {
    const ir::SliceSpec unpadded{Dims(shape.rank(), 0), shape.dimensions(), Dims(shape.rank(), 1)};
    return builder.Emit(Op::kSlice, {builder.Transpose(physical, InversePermutation(MajorToMinor(shape)))}, unpadded);
  }
  ir::Values elements;
  for (const Shape& element : shape.tuple_shapes()) {
    elements.push_back(Logical(builder, element, builder.Element(physical, std::ssize(elements))));
  }
  return builder.Tuple(std::move(elements));
}

// The graph with parameters of the given shapes, which `view` turns into the old ones.
ir::GraphPtr WithParameters(const ir::Graph& graph, const std::vector<Shape>& shapes,
                            const std::function<ir::Value(ir::Builder&, const Shape&, ir::Value)>& view) {
  ir::Builder builder(graph.name());
  ir::Values arguments;
  for (ir::Value parameter : graph.parameters()) {
    const auto& info = parameter->Get<ir::ParameterInfo>();
    builder.set_location(parameter->location);
    arguments.push_back(
        view(builder, info.shape,
             builder.Emit(Op::kParameter, {},
                          ir::ParameterInfo{info.number, shapes[info.number], info.name, info.aliased_result})));
  }
  builder.set_location({});
  return builder.Finish(builder.Inline(graph, arguments));
}

}  // namespace

bool UsesRng(const ir::Graph& graph) {
  return graph.has_effects() && ir::AnyNode(graph, [](const ir::Node& node) { return node.op == Op::kRng; });
}

std::vector<Shape> ParameterShapes(const ir::Graph& graph) {
  std::vector<Shape> shapes;
  for (ir::Value parameter : graph.parameters()) shapes.push_back(parameter->Get<ir::ParameterInfo>().shape);
  return shapes;
}

ir::GraphPtr Prepare(const ir::GraphPtr& graph) {
  ir::GraphPtr prepared = passes::LowerCollectives(graph);
  std::vector<Shape> shapes = ParameterShapes(*graph);
  if (!std::ranges::equal(shapes, graph->parameters(), {}, {}, &ir::Node::shape)) {
    for (Shape& shape : shapes) shape = Physical(shape);
    prepared = WithParameters(*prepared, shapes, Logical);
  }
  return UsesRng(*prepared) ? passes::DecomposeRng(prepared) : prepared;
}

ir::GraphPtr WithArgumentLayouts(const ir::GraphPtr& graph, const std::vector<Shape>& arguments) {
  CheckArguments(*graph, arguments);
  if (arguments == ParameterShapes(*graph)) return graph;
  return WithParameters(*graph, arguments, [](ir::Builder&, const Shape&, ir::Value value) { return value; });
}

ir::GraphPtr WithArrayParameters(const ir::Graph& graph,
                                 const std::function<ir::Value(ir::Builder&, ir::ParameterInfo&)>& frozen) {
  ir::Builder builder(graph.name());
  int64 count = 0;
  const std::function<ir::Value(const Shape&, const std::string&)> value_for = [&](const Shape& shape,
                                                                                   const std::string& name) {
    if (!shape.is_tuple()) {
      ir::ParameterInfo info{count, shape, name};
      if (const ir::Value value = frozen(builder, info)) return value;
      ++count;
      return builder.Emit(Op::kParameter, {}, std::move(info));
    }
    ir::Values elements;
    for (const Shape& element : shape.tuple_shapes())
      elements.push_back(value_for(element, fmt::format("{}[{}]", name, elements.size())));
    return builder.Tuple(std::move(elements));
  };
  ir::Values arguments;
  for (const ir::Value parameter : graph.parameters()) {
    const auto& info = parameter->Get<ir::ParameterInfo>();
    builder.set_location(parameter->location);
    arguments.push_back(value_for(info.shape, info.name));
  }
  builder.set_location({});
  return builder.Finish(builder.Inline(graph, arguments));
}

void CheckArguments(const ir::Graph& graph, const std::vector<Shape>& arguments) {
  if (arguments.size() != graph.parameters().size()) {
    Fail("'{}' takes {} arguments, {}, but was given {}", graph.name(), graph.parameters().size(),
         ToString(ShapeUtil::MakeTupleShape(ParameterShapes(graph))), arguments.size());
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    const auto& info = graph.parameters()[i]->Get<ir::ParameterInfo>();
    if (ShapeUtil::Compatible(arguments[i], info.shape)) continue;
    Fail("argument {}{} of '{}' is {}, expected {}", i, info.name.empty() ? "" : " (" + info.name + ")", graph.name(),
         ToString(arguments[i]), ToString(info.shape));
  }
}

}  // namespace ingot::driver
