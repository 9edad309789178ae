// The shape rules of the ops. A rule that fails says only what was expected: Builder adds the place, op and operands.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "ir/graph.h"

namespace ingot::ir {

// Checks the node's operands, attributes and regions, and gives its shape.
Shape InferShape(const Node& node);

// One for each family of ops.
Shape InferElementwise(const Node& node);
Shape InferMovement(const Node& node);
Shape InferGather(const Node& node);
Shape InferScatter(const Node& node);
Shape InferLinearAlgebra(const Node& node);
Shape InferMatrixOp(const Node& node);
Shape InferReduction(const Node& node);
Shape InferDevices(const Node& node);

template <class T>
const T& AttributesOf(const Node& node) {
  const T* attributes = std::get_if<T>(&node.attributes);
  Require(attributes != nullptr, "an op has the wrong kind of attributes");
  return *attributes;
}

// Arithmetic on sizes. Results stay far enough from overflow that indices made of them can be added.
int64 CheckedAdd(int64 a, int64 b);
int64 CheckedMul(int64 a, int64 b);
// The extent of `size` elements that are `dilation` apart.
int64 DilatedSize(int64 size, int64 dilation);
// How many positions the window has along a dimension of this size.
int64 WindowCount(const WindowDimension& window, int64 size);

void ExpectCounts(const Node& node, int64 operands, int64 regions = 0);
void ExpectArrays(const Node& node);
void ExpectType(PrimitiveType type, int type_set, std::string_view what);
void ExpectScalar(Value value, PrimitiveType type, std::string_view what);
void ExpectSameDimensions(std::span<const Value> values, std::string_view what);
void ExpectLength(size_t length, int64 expected, std::string_view what);
// Distinct dimensions of an array of this rank.
void ExpectDimensions(ArraySlice<int64> dimensions, int64 rank, std::string_view what);
void ExpectPermutation(const Dims& permutation, int64 rank, std::string_view what);
void ExpectParameters(const Graph& region, std::string_view what, const std::vector<Shape>& shapes);
void ExpectResult(const Graph& region, std::string_view what, const Shape& shape);
// A region from two scalars of each input's type to one of each.
void ExpectCombiner(const Graph& region, std::string_view what, std::span<const Value> inputs);

}  // namespace ingot::ir
