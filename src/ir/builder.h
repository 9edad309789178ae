// Builds a graph. Every node is checked as it is added, so a graph that exists is valid.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace ingot::ir {

class Builder {
 public:
  explicit Builder(std::string name);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  virtual ~Builder();

  // Infers the node's shape and appends it. A misfit throws an Error with the location, the op, the operands' shapes
  // and what was expected, and leaves the builder as it was. Every method below but Copy comes through here.
  virtual Value Emit(Op op, Values operands, Attributes attributes = {}, std::vector<GraphPtr> regions = {});

  // A node of another graph, on operands of the same shapes as its own. It needs no second check.
  Value Copy(const Node& node, Values operands);

  // Drops the nodes that neither the root, an effect nor the parameter list needs, and checks the parameter numbers and
  // the limits. The builder is left empty.
  GraphPtr Finish(Value root);

  // Applies to the nodes added from now on.
  void set_location(Location location) { location_ = std::move(location); }
  const Location& location() const { return location_; }
  const Values& nodes() const { return graph_->nodes_; }

  // A parameter with the next free number.
  Value Parameter(const Shape& shape, std::string name = "");
  Value Constant(Literal array);
  // An array filled with one value.
  Value Full(PrimitiveType type, const Dims& dims, double value);
  Value FullLike(Value like, double value) { return Full(like->type(), like->dims(), value); }
  Value Zeros(const Shape& shape);  // of an array or a tuple
  Value Iota(PrimitiveType type, const Dims& dims, int64 dimension);
  // Each element's row-major position.
  Value Positions(PrimitiveType type, const Dims& dims) { return Reshape(Iota(type, {Product(dims)}, 0), dims); }

  Value Unary(Op op, Value x) { return Emit(op, {x}); }
  Value Binary(Op op, Value a, Value b) { return Emit(op, {a, b}); }
  Value Compare(Direction direction, Value a, Value b) { return Emit(Op::kCompare, {a, b}, Comparison{direction}); }
  Value Select(Value pred, Value a, Value b) { return Emit(Op::kSelect, {pred, a, b}); }
  Value Convert(Value x, PrimitiveType type) { return x->type() == type ? x : Emit(Op::kConvert, {x}, type); }
  Value Bitcast(Value x, PrimitiveType type) { return Emit(Op::kBitcast, {x}, type); }

  Value Broadcast(Value x, Dims sizes, Dims mapping = {});
  Value Reshape(Value x, Dims sizes) { return Emit(Op::kReshape, {x}, std::move(sizes)); }
  Value Transpose(Value x, Dims permutation) { return Emit(Op::kTranspose, {x}, std::move(permutation)); }
  Value SliceInDim(Value x, int64 dimension, int64 start, int64 limit, int64 stride = 1);
  Value Concatenate(Values xs, int64 dimension) { return Emit(Op::kConcatenate, std::move(xs), dimension); }
  // Reduces with a binary element-wise op.
  Value Reduce(Op combiner, Value x, Value init, Dims dimensions);

  Value Tuple(Values elements) { return Emit(Op::kTuple, std::move(elements)); }
  Value Element(Value tuple, int64 index) { return Emit(Op::kGetTupleElement, {tuple}, index); }
  // N results as one value, and back: the value itself when N is 1, and otherwise a tuple.
  Value Pack(Values values) { return values.size() == 1 ? values[0] : Tuple(std::move(values)); }
  Values Unpack(Value packed, int64 count);

  // Adds the nodes of `graph`, with `arguments` for its parameters, and returns its root.
  Value Inline(const Graph& graph, const Values& arguments);

 private:
  std::unique_ptr<Graph> graph_;
  Location location_;
  int64 next_parameter_ = 0;
};

// Checks a finished graph and its regions again, from scratch. A fault is an internal error.
void Verify(const Graph& graph);

// The region (a, b) -> op(a, b) on scalars.
GraphPtr BinaryRegion(Op op, PrimitiveType type);

// "file:3:7: add(f32[2], f32[3])"
std::string Describe(const Node& node);

}  // namespace ingot::ir
