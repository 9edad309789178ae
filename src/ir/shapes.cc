// Shapes: the public ShapeUtil, and the first part of ir/shapes.h.
#include "ir/shapes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <limits>

#include "base/error.h"
#include "base/limits.h"

namespace ingot {
namespace {

bool IsKnown(PrimitiveType type) { return static_cast<size_t>(type) < AllTypes().size(); }

const Dims& StoredDimensions(const Shape& array) {
  return array.layout().padded_dimensions.empty() ? array.dimensions() : array.layout().padded_dimensions;
}

void ValidateLayout(const Shape& array) {
  const Layout& layout = array.layout();
  uint64 seen = 0;
  for (int64 dimension : layout.minor_to_major) {
    if (dimension >= 0 && dimension < array.rank()) seen |= uint64{1} << dimension;
  }
  if (std::ssize(layout.minor_to_major) != array.rank() || seen + 1 != uint64{1} << array.rank()) {
    Fail("the layout of {} has the order {}, expected each dimension once", ToString(array),
         ListToString(layout.minor_to_major));
  }
  if (layout.padding_value < PaddingValue::kZero || layout.padding_value > PaddingValue::kHighest) {
    Fail("the layout of {} has an unknown padding value", ToString(array));
  }
  if (!std::ranges::equal(StoredDimensions(array), array.dimensions(), std::greater_equal())) {
    Fail("the layout of {} is padded to {}, expected for each dimension at least its size", ToString(array),
         ListToString(layout.padded_dimensions));
  }
}

void ValidateArray(const Shape& array) {
  if (!IsKnown(array.element_type())) Fail("{} is not an element type", static_cast<int>(array.element_type()));
  if (array.rank() > kMaxRank) TooLarge("an array has rank {}, above the limit of {}", array.rank(), kMaxRank);
  for (int64 size : array.dimensions()) {
    if (size < 0) Fail("{} has a negative size", ToString(array));
  }
  ValidateLayout(array);
  // A size of zero excuses no overflow, since the other sizes still make strides.
  int64 bytes = ByteWidth(array.element_type());
  for (int64 size : StoredDimensions(array)) {
    if (__builtin_mul_overflow(bytes, std::max<int64>(size, 1), &bytes)) {
      TooLarge("the size of {} overflows 63 bits", ToString(array));
    }
  }
}

struct Totals {
  int64 elements = 0;
  int64 bytes = 0;
};

void Validate(const Shape& shape, int64 depth, Totals& totals) {
  if (!shape.is_tuple()) {
    ValidateArray(shape);
    if (__builtin_add_overflow(totals.bytes, ByteSize(shape), &totals.bytes)) {
      TooLarge("the size of a tuple overflows 63 bits");
    }
    return;
  }
  if (shape.rank() != 0) Fail("a tuple has no dimensions, but this one has {}", ListToString(shape.dimensions()));
  if (depth >= kMaxNesting) TooLarge("tuples are nested deeper than the limit of {}", kMaxNesting);
  totals.elements += std::ssize(shape.tuple_shapes());
  if (totals.elements > kMaxTupleElements)
    TooLarge("a tuple has more than the limit of {} elements", kMaxTupleElements);
  for (const Shape& element : shape.tuple_shapes()) Validate(element, depth + 1, totals);
}

void AppendLeaves(const Shape& shape, std::vector<Shape>& leaves) {
  if (!shape.is_tuple()) leaves.push_back(shape);
  for (const Shape& element : shape.tuple_shapes()) AppendLeaves(element, leaves);
}

}  // namespace

Shape ShapeUtil::MakeShape(PrimitiveType type, ArraySlice<int64> dimensions) {
  Layout layout{Dims(dimensions.size())};
  std::iota(layout.minor_to_major.rbegin(), layout.minor_to_major.rend(), 0);
  return MakeShapeWithLayout(type, dimensions, std::move(layout));
}

Shape ShapeUtil::MakeShapeWithLayout(PrimitiveType type, ArraySlice<int64> dimensions, Layout layout) {
  Shape shape;
  shape.element_type_ = type;
  shape.dimensions_.assign(dimensions.begin(), dimensions.end());
  shape.layout_ = std::move(layout);
  return shape;
}

Shape ShapeUtil::MakeTupleShape(ArraySlice<Shape> elements) {
  Shape shape;
  shape.tuple_shapes_.assign(elements.begin(), elements.end());
  return shape;
}

bool ShapeUtil::Compatible(const Shape& a, const Shape& b) {
  return a.element_type() == b.element_type() && a.dimensions() == b.dimensions() &&
         std::ranges::equal(a.tuple_shapes(), b.tuple_shapes(), Compatible);
}

int64 ShapeUtil::TrueRank(const Shape& shape) {
  return std::ranges::count_if(shape.dimensions(), [](int64 size) { return size > 1; });
}

std::string ShapeUtil::HumanString(const Shape& shape) {
  if (!shape.is_tuple()) {
    const PrimitiveType type = shape.element_type();
    return std::string(IsKnown(type) ? InfoOf(type).name : "invalid") + ListToString(shape.dimensions());
  }
  std::string text = "(";
  for (const Shape& element : shape.tuple_shapes()) {
    if (text.size() > 1) text += ", ";
    text += HumanString(element);
  }
  return text + ")";
}

std::string ListToString(ArraySlice<int64> values) { return fmt::format("[{}]", fmt::join(values, ",")); }

void ValidateShape(const Shape& shape) {
  Totals totals;
  Validate(shape, 0, totals);
}

int64 ByteSize(const Shape& shape) {
  if (!shape.is_tuple()) return Product(StoredDimensions(shape)) * ByteWidth(shape.element_type());
  int64 bytes = 0;
  for (const Shape& element : shape.tuple_shapes()) bytes += ByteSize(element);
  return bytes;
}

Shape WithDefaultLayout(const Shape& shape) {
  if (!shape.is_tuple()) return ArrayShape(shape.element_type(), shape.dimensions());
  std::vector<Shape> elements;
  elements.reserve(shape.tuple_shapes().size());
  for (const Shape& element : shape.tuple_shapes()) elements.push_back(WithDefaultLayout(element));
  return ShapeUtil::MakeTupleShape(elements);
}

std::vector<Shape> Leaves(const Shape& shape) {
  std::vector<Shape> leaves;
  AppendLeaves(shape, leaves);
  return leaves;
}

Dims LayoutStrides(const Shape& array) {
  Dims strides(array.rank());
  int64 stride = 1;
  for (int64 dimension : array.layout().minor_to_major) {
    strides[dimension] = stride;
    stride *= StoredDimensions(array)[dimension];
  }
  return strides;
}

}  // namespace ingot
