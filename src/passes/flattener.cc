#include "passes/flattener.h"

#include "base/error.h"
#include "ir/rewrite.h"
#include "passes/structure.h"

namespace ingot::passes {

using ir::Builder;
using ir::Op;
using ir::Value;
using ir::Values;

void Flattener::AppendPieceShapes(const Shape& array, bool /*outside*/, std::vector<Shape>& pieces) const {
  pieces.push_back(array);
}

void Flattener::AppendPieces(Builder& /*builder*/, Value array, bool /*outside*/, Values& pieces) const {
  pieces.push_back(array);
}

Value Flattener::TakePieces(Builder& /*builder*/, const Shape& /*array*/, bool /*outside*/, const Value*& next) const {
  return *next++;
}

Value Flattener::Translate(Builder& builder, const ir::Node& node, const Values& operands,
                           std::vector<ir::GraphPtr> regions) const {
  Value value = builder.Emit(node.op, operands, node.attributes, std::move(regions));
  return node.shape.is_tuple() ? Regroup(builder, node.shape, value) : value;
}

std::vector<Shape> Flattener::PieceShapes(const Shape& shape, bool outside) const {
  std::vector<Shape> pieces;
  for (const Shape& array : Leaves(shape)) AppendPieceShapes(array, outside, pieces);
  return pieces;
}

Values Flattener::Pieces(Builder& builder, const Values& values, bool outside) const {
  Values pieces;
  for (Value value : values) {
    if (value->shape.is_tuple()) {
      pieces = Joined(std::move(pieces), Pieces(builder, value->operands, outside));
    } else {
      AppendPieces(builder, value, outside, pieces);
    }
  }
  return pieces;
}

Value Flattener::Assemble(Builder& builder, const Shape& shape, bool outside, const Value*& next) const {
  if (!shape.is_tuple()) return TakePieces(builder, shape, outside, next);
  Values elements;
  for (const Shape& element : shape.tuple_shapes()) elements.push_back(Assemble(builder, element, outside, next));
  return builder.Tuple(std::move(elements));
}

Value Flattener::Regroup(Builder& builder, const Shape& shape, Value packed, bool outside) const {
  const Values pieces = builder.Unpack(packed, packed->shape.is_tuple() ? std::ssize(packed->shape.tuple_shapes()) : 1);
  const Value* next = pieces.data();
  return Assemble(builder, shape, outside, next);
}

Value Flattener::RebuildNode(Builder& builder, const ir::Node& node, const Values& operands) {
  std::vector<ir::GraphPtr> regions;
  for (const ir::GraphPtr& region : node.regions) {
    if (!regions_.contains(region.get())) regions_.emplace(region.get(), Rebuild(*region, false));
    regions.push_back(regions_.at(region.get()));
  }
  switch (node.op) {
    case Op::kTuple: return builder.Tuple(operands);
    case Op::kGetTupleElement: return operands[0]->operands[node.Get<int64>()];
    case Op::kWhile:
    case Op::kConditional:
      return Regroup(builder, node.shape, builder.Emit(node.op, Pieces(builder, operands), {}, std::move(regions)));
    case Op::kBarrier: {
      Values pieces = Pieces(builder, operands);
      for (Value& piece : pieces) piece = builder.Unary(Op::kBarrier, piece);
      const Value* next = pieces.data();
      return Assemble(builder, node.shape, false, next);
    }
    case Op::kHostCall: {
      const ir::HostCallSpec spec{node.Get<ir::HostCallSpec>().site, ir::PackedShape(PieceShapes(node.shape, true))};
      return Regroup(builder, node.shape, builder.Emit(node.op, Pieces(builder, operands, true), spec), true);
    }
    default: return Translate(builder, node, operands, std::move(regions));
  }
}

ir::GraphPtr Flattener::Rebuild(const ir::Graph& graph, bool is_entry) {
  Builder builder(graph.name());
  Values values(graph.nodes().size());
  int64 count = 0;
  for (Value parameter : graph.parameters()) {
    builder.set_location(parameter->location);
    Values pieces;
    for (const Shape& shape : PieceShapes(parameter->shape, is_entry)) {
      const auto& info = parameter->Get<ir::ParameterInfo>();
      pieces.push_back(builder.Emit(Op::kParameter, {},
                                    ir::ParameterInfo{count++, shape, info.name, info.aliased_result, info.mask}));
    }
    const Value* next = pieces.data();
    values[parameter->id] = Assemble(builder, parameter->shape, is_entry, next);
  }
  for (Value node : graph.nodes()) {
    if (node->op == Op::kParameter) continue;
    Values operands = Mapped(node->operands, values);
    builder.set_location(node->location);
    values[node->id] = RebuildNode(builder, *node, operands);
  }
  return builder.Finish(builder.Pack(Pieces(builder, {values[graph.root()->id]}, is_entry)));
}

ir::GraphPtr FlattenTuples(const ir::GraphPtr& graph) {
  if (!ir::AnyNode(*graph, [](const ir::Node& node) { return node.shape.is_tuple(); })) return graph;
  return Flattener().Run(*graph);
}

}  // namespace ingot::passes
