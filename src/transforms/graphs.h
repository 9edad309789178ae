// Reading and writing graphs whose parameters and results are lists of arrays.
#pragma once

#include "ops/arrays.h"
#include "transforms/masks.h"

namespace ingot::transforms {

using ir::Builder;
using ir::GraphPtr;
using ir::Op;
using ir::Value;
using ir::Values;
using ops::Expr;
using ops::Exprs;

// Something for each array of each node, by the node's id.
template <class T>
using ByNode = std::vector<std::vector<T>>;

// What the table has for the arrays that a node takes. Of a tuple, a GetTupleElement takes only one.
template <class T>
std::vector<T> OperandsIn(const ByNode<T>& table, const ir::Node& node) {
  if (node.op == Op::kGetTupleElement) return {table[node.operands[0]->id][node.Get<int64>()]};
  std::vector<T> all;
  for (const Value operand : node.operands) all.push_back(table[operand->id][0]);
  return all;
}

// Whether its arrays are just those that it takes.
inline bool OnlyRegroups(const ir::Node& node) { return node.op == Op::kTuple || node.op == Op::kGetTupleElement; }
inline int64 ArrayCount(const Shape& shape) { return shape.is_tuple() ? std::ssize(shape.tuple_shapes()) : 1; }

// A null tangent or cotangent is zero.
inline bool IsZero(Expr x) { return x.value == nullptr; }
Mask Nonzero(const Exprs& xs);
Expr Plus(Expr a, Expr b);
Expr Minus(Expr a, Expr b);
Expr OrZeros(Expr x, Expr like);
Exprs OrZeros(Exprs xs, const Exprs& likes);

std::vector<Shape> ShapesOf(const Exprs& arrays);
Exprs ArraysOf(Expr packed);
// The same op on other operands.
Exprs Reapplied(Builder& builder, const ir::Node& node, const Exprs& operands);
Exprs Inlined(Builder& builder, const ir::Graph& graph, const Exprs& arguments);
Exprs Called(Builder& builder, const GraphPtr& callee, const Exprs& arguments, const ir::Derivative& derivative);
// The same array, with a derivative of zero.
Expr Stopped(Expr x);

using GraphBody = std::function<Exprs(Builder& builder, const Exprs& parameters)>;
// Its nodes are at `location` unless they say otherwise.
GraphPtr MakeGraph(const std::string& name, const ir::Location& location, const std::vector<Shape>& parameters,
                   const GraphBody& body);

// An integer array clamped to [0, most], in a signed type.
Expr ClampedIndex(Expr index, int64 most);

}  // namespace ingot::transforms
