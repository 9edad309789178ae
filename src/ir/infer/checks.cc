// The checks that the shape rules share.
#include "base/limits.h"
#include "ir/infer/infer.h"

namespace ingot::ir {
namespace {

constexpr int64 kLargestSize = int64{1} << 62;

bool InRange(int64 value) { return value > -kLargestSize && value < kLargestSize; }

int TypeSetOf(PrimitiveType type) {
  if (static_cast<size_t>(type) >= AllTypes().size() || type == TUPLE) return 0;
  return type == PRED ? kPreds : IsInteger(type) ? kInts : IsFloat(type) ? kFloats : kComplexes;
}

}  // namespace

int64 CheckedAdd(int64 a, int64 b) {
  if (!InRange(a) || !InRange(b) || !InRange(a + b)) TooLarge("the size {} + {} overflows", a, b);
  return a + b;
}

int64 CheckedMul(int64 a, int64 b) {
  int64 product = 0;
  if (__builtin_mul_overflow(a, b, &product) || !InRange(product)) TooLarge("the size {} * {} overflows", a, b);
  return product;
}

int64 DilatedSize(int64 size, int64 dilation) { return size == 0 ? 0 : CheckedMul(size - 1, dilation) + 1; }

int64 WindowCount(const WindowDimension& window, int64 size) {
  if (window.stride < 1) Fail("a window has the stride {}, expected a positive one", window.stride);
  if (window.dilation < 1 || window.base_dilation < 1) {
    Fail("a window has the dilations {} and {}, expected positive ones", window.dilation, window.base_dilation);
  }
  const int64 padded = CheckedAdd(CheckedAdd(DilatedSize(size, window.base_dilation), window.pad_low), window.pad_high);
  const int64 extent = DilatedSize(window.size, window.dilation);
  return padded <= 0 || extent > padded ? 0 : (padded - extent) / window.stride + 1;
}

void ExpectCounts(const Node& node, int64 operands, int64 regions) {
  if (std::ssize(node.operands) != operands) Fail("expected {} operands, found {}", operands, node.operands.size());
  if (std::ssize(node.regions) != regions) Fail("expected {} computations, found {}", regions, node.regions.size());
}

void ExpectArrays(const Node& node) {
  for (Value operand : node.operands) {
    if (operand->shape.is_tuple()) Fail("expected arrays, found a tuple");
  }
}

void ExpectType(PrimitiveType type, int type_set, std::string_view what) {
  if ((TypeSetOf(type) & type_set) != 0) return;
  std::string expected;
  for (const auto& [set, name] :
       {std::pair{kPreds, "pred"}, {kInts, "integer"}, {kFloats, "floating-point"}, {kComplexes, "complex"}}) {
    if ((type_set & set) != 0) expected += (expected.empty() ? "" : " or ") + std::string(name);
  }
  Fail("{} must be {}, found {}", what, expected,
       static_cast<size_t>(type) < AllTypes().size() ? InfoOf(type).name : "an unknown type");
}

void ExpectScalar(Value value, PrimitiveType type, std::string_view what) {
  if (value->type() != type || value->rank() != 0) {
    Fail("{} is {}, expected {}", what, ToString(value->shape), ToString(ArrayShape(type)));
  }
}

void ExpectSameDimensions(std::span<const Value> values, std::string_view what) {
  for (Value value : values) {
    if (value->dims() != values[0]->dims()) {
      Fail("{} must have the same dimensions, found {} and {}", what, ToString(values[0]->shape),
           ToString(value->shape));
    }
  }
}

void ExpectLength(size_t length, int64 expected, std::string_view what) {
  if (static_cast<int64>(length) != expected) Fail("expected {} {}, found {}", expected, what, length);
}

void ExpectDimensions(ArraySlice<int64> dimensions, int64 rank, std::string_view what) {
  if (rank > kMaxRank) TooLarge("an array has rank {}, above the limit of {}", rank, kMaxRank);
  uint64 seen = 0;
  for (int64 dimension : dimensions) {
    if (dimension < 0 || dimension >= rank) {
      Fail("{} {}: {} is out of range for rank {}", what, ListToString(dimensions), dimension, rank);
    }
    if ((seen >> dimension & 1) != 0) Fail("{} {}: {} is repeated", what, ListToString(dimensions), dimension);
    seen |= uint64{1} << dimension;
  }
}

void ExpectPermutation(const Dims& permutation, int64 rank, std::string_view what) {
  if (std::ssize(permutation) != rank) {
    Fail("{} {} must name each of {} dimensions", what, ListToString(permutation), rank);
  }
  ExpectDimensions(permutation, rank, what);
}

void ExpectParameters(const Graph& region, std::string_view what, const std::vector<Shape>& shapes) {
  if (std::ranges::equal(region.parameters(), shapes, {}, &Node::shape)) return;
  Fail("{} '{}' takes {}, expected {}", what, region.name(),
       ToString(ShapeUtil::MakeTupleShape(ShapesOf(region.parameters()))), ToString(ShapeUtil::MakeTupleShape(shapes)));
}

void ExpectResult(const Graph& region, std::string_view what, const Shape& shape) {
  if (region.root()->shape == shape) return;
  Fail("{} '{}' returns {}, expected {}", what, region.name(), ToString(region.root()->shape), ToString(shape));
}

void ExpectCombiner(const Graph& region, std::string_view what, std::span<const Value> inputs) {
  std::vector<Shape> scalars;
  for (Value input : inputs) scalars.push_back(ArrayShape(input->type()));
  ExpectParameters(region, what, Joined(scalars, scalars));
  ExpectResult(region, what, PackedShape(scalars));
}

}  // namespace ingot::ir
