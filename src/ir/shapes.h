// What the compiler asks of shapes and literals, beyond their public interface.
#pragma once

#include <string>
#include <vector>

#include "base/integers.h"
#include "ingot/literal.h"
#include "ir/types.h"

namespace ingot {

// In a declared shape, a size that the inputs decide.
inline constexpr int64 kOpenSize = -1;

inline Shape ArrayShape(PrimitiveType type, ArraySlice<int64> dims = {}) { return ShapeUtil::MakeShape(type, dims); }
inline std::string ToString(const Shape& shape) { return ShapeUtil::HumanString(shape); }
inline int64 ElementCount(const Shape& array) { return Product(array.dimensions()); }

// Throws unless sizes, layout, rank and nesting are valid and the byte size fits 63 bits.
void ValidateShape(const Shape& shape);
// Of an array with its padding, or of all the arrays in a tuple.
int64 ByteSize(const Shape& shape);
Shape WithDefaultLayout(const Shape& shape);
// The arrays in a shape, depth first.
std::vector<Shape> Leaves(const Shape& shape);

std::vector<const Literal*> Leaves(const Literal& literal);
// The inverse: arrays put into the tuples of `shape`.
Literal FromLeaves(const Shape& shape, std::vector<Literal> leaves);
// How far apart in memory, in elements, the neighbours along each dimension of an array are.
Dims LayoutStrides(const Shape& array);
// "[2,3]"
std::string ListToString(ArraySlice<int64> values);

// Like Literal's constructor, but throws if the shape is invalid or larger than the machine's memory.
Literal AllocateLiteral(const Shape& shape);
// The same array in the layout of `shape`.
Literal StoredAs(const Literal& source, const Shape& shape);
// The same value in the default layout.
Literal WithDefaultLayout(const Literal& literal);

// An element's bit pattern, zero-extended, by position in memory. For every type but C128.
uint64 ElementBits(const Literal& array, int64 position);
void SetElementBits(Literal& array, int64 position, uint64 bits);
// An integer or PRED element, sign- or zero-extended.
int64 ElementAsInteger(const Literal& array, int64 position);
// Any real element.
double ElementAsDouble(const Literal& array, int64 position);
// The shortest text that reads back as the element: "true", "-3", "0.1", "nan", "(1, -2)".
std::string ElementToString(const Literal& array, int64 position);
// A scalar of any type with the value nearest to `value`.
Literal ScalarLiteral(PrimitiveType type, double value);
// A scalar of any type but C128 with this bit pattern, cut to the type's width.
Literal ScalarFromBits(PrimitiveType type, uint64 bits);
// The least and greatest value of a real type: infinite where the type has infinities.
Literal LowestValue(PrimitiveType type);
Literal HighestValue(PrimitiveType type);

}  // namespace ingot
