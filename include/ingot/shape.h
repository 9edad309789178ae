// The type of a value: an array's element type, dimensions and layout, or a tuple of shapes.
#pragma once

#include <string>
#include <vector>

#include "ingot/types.h"

namespace ingot {

// What fills the padding of a layout. For floats the last two are -inf and +inf.
enum class PaddingValue { kZero, kOne, kLowest, kHighest };

// How an array lies in memory.
struct Layout {
  std::vector<int64> minor_to_major;
  std::vector<int64> padded_dimensions = {};  // empty: dense
  PaddingValue padding_value = PaddingValue::kZero;

  bool operator==(const Layout&) const = default;
};

class Shape {
 public:
  Shape() = default;  // the empty tuple

  PrimitiveType element_type() const { return element_type_; }
  bool is_tuple() const { return element_type_ == TUPLE; }
  int64 rank() const { return std::ssize(dimensions_); }
  const std::vector<int64>& dimensions() const { return dimensions_; }
  const Layout& layout() const { return layout_; }
  const std::vector<Shape>& tuple_shapes() const { return tuple_shapes_; }

  bool operator==(const Shape&) const = default;  // compares layouts too

 private:
  friend struct ShapeUtil;

  PrimitiveType element_type_ = TUPLE;
  std::vector<int64> dimensions_;
  Layout layout_;
  std::vector<Shape> tuple_shapes_;
};

// A shape is validated where it is used, not where it is made.
struct INGOT_API ShapeUtil {
  // Dense, with dimension 0 major.
  static Shape MakeShape(PrimitiveType type, ArraySlice<int64> dimensions);
  static Shape MakeShapeWithLayout(PrimitiveType type, ArraySlice<int64> dimensions, Layout layout);
  static Shape MakeTupleShape(ArraySlice<Shape> elements);
  // Equal apart from layout.
  static bool Compatible(const Shape& a, const Shape& b);
  // How many dimensions are larger than 1.
  static int64 TrueRank(const Shape& shape);
  // "f32[2,3]", "(s32[], pred[4])"
  static std::string HumanString(const Shape& shape);
};

}  // namespace ingot
