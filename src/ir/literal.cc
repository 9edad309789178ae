// Literals: the public class, and the second part of ir/shapes.h.
#include "ingot/literal.h"

#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "base/error.h"
#include "base/machine.h"
#include "ir/shapes.h"

namespace ingot {
namespace {

static_assert(std::endian::native == std::endian::little, "elements are read as the low bytes of a uint64");

int64 Offset(ArraySlice<int64> index, const Dims& strides) {
  return std::inner_product(index.begin(), index.end(), strides.begin(), int64{0});
}

std::string FloatToString(PrimitiveType type, double value) {
  if (std::isnan(value)) return "nan";
  if (type == F64 || std::isinf(value)) return fmt::format("{}", value);
  if (type == F32) return fmt::format("{}", static_cast<float>(value));
  for (int digits = 0;; ++digits) {
    const double shortened = std::strtod(fmt::format("{:.{}e}", value, digits).c_str(), nullptr);
    if (digits == 17 || EncodeFloat(type, shortened) == EncodeFloat(type, value)) {
      return fmt::format("{}", digits == 17 ? value : shortened);
    }
  }
}

void AppendValues(const Literal& array, const Dims& strides, int64 dimension, int64 position, std::string& text) {
  if (dimension == array.shape().rank()) {
    text += ElementToString(array, position);
    return;
  }
  text += '{';
  for (int64 i = 0; i < array.shape().dimensions()[dimension]; ++i) {
    if (i > 0) text += ", ";
    AppendValues(array, strides, dimension + 1, position + i * strides[dimension], text);
  }
  text += '}';
}

Literal PaddingOf(const Shape& array) {
  const PrimitiveType type = array.element_type();
  switch (array.layout().padding_value) {
    case PaddingValue::kOne: return ScalarLiteral(type, 1);
    case PaddingValue::kLowest: return LowestValue(type);
    case PaddingValue::kHighest: return HighestValue(type);
    default: return Literal(ArrayShape(type));
  }
}

void AppendLeaves(const Literal& literal, std::vector<const Literal*>& leaves) {
  if (!literal.shape().is_tuple()) leaves.push_back(&literal);
  for (int64 i = 0; i < std::ssize(literal.shape().tuple_shapes()); ++i) AppendLeaves(literal.element(i), leaves);
}

Literal TakeLeaves(const Shape& shape, std::vector<Literal>& leaves, size_t& next) {
  if (!shape.is_tuple()) return std::move(leaves.at(next++));
  std::vector<Literal> elements;
  for (const Shape& element : shape.tuple_shapes()) elements.push_back(TakeLeaves(element, leaves, next));
  return Literal::Tuple(std::move(elements));
}

Literal ExtremeValue(PrimitiveType type, bool highest) {
  const TypeInfo& info = InfoOf(type);
  const double infinity = std::numeric_limits<double>::infinity();
  if (info.kind != TypeKind::kFloat || info.format.specials == FloatSpecials::kIeee) {
    return ScalarLiteral(type, type == PRED ? static_cast<double>(highest) : highest ? infinity : -infinity);
  }
  const FloatPatterns patterns(info.format);
  return ScalarFromBits(type, highest ? patterns.largest : info.format.has_sign ? patterns.sign | patterns.largest : 0);
}

}  // namespace

Literal::Literal(const Shape& shape) : shape_(shape) {
  const Status valid = Guard([&] { ValidateShape(shape); });
  if (!valid.ok()) internal::Die("Literal: " + valid.message());
  // Such a request could be granted and then get the process killed.
  if (ByteSize(shape) > MemoryLimit()) throw std::bad_alloc();
  if (!shape.is_tuple()) bytes_ = internal::Bytes(ByteSize(shape));
  for (const Shape& element : shape.tuple_shapes()) elements_.emplace_back(element);
}

Literal Literal::Tuple(std::vector<Literal> elements) {
  std::vector<Shape> shapes;
  shapes.reserve(elements.size());
  for (const Literal& element : elements) shapes.push_back(element.shape());
  Literal tuple;
  tuple.shape_ = ShapeUtil::MakeTupleShape(shapes);
  tuple.elements_ = std::move(elements);
  return tuple;
}

Literal Literal::FromValues(PrimitiveType type, ArraySlice<int64> dimensions, const void* values, int64 count) {
  const Shape shape = ArrayShape(type, dimensions);
  if (ElementCount(shape) != count) {
    internal::Die(fmt::format("Literal: {} values were given for {}", count, ingot::ToString(shape)));
  }
  Literal array(shape);
  if (count > 0) std::memcpy(array.bytes_.data(), values, array.bytes_.size());
  return array;
}

const Literal& Literal::element(int64 i) const {
  if (i < 0 || i >= std::ssize(elements_)) {
    internal::Die(fmt::format("Literal: {} has no element {}", ingot::ToString(shape_), i));
  }
  return elements_[i];
}

void Literal::ExpectType(PrimitiveType type) const {
  if (type == shape_.element_type()) return;
  internal::Die(fmt::format("Literal: {} was accessed as {}", ingot::ToString(shape_), InfoOf(type).name));
}

int64 Literal::PositionOf(ArraySlice<int64> index) const {
  if (!std::ranges::equal(index, shape_.dimensions(), [](int64 i, int64 size) { return i >= 0 && i < size; })) {
    internal::Die(fmt::format("Literal: {} has no index {}", ingot::ToString(shape_), ListToString(index)));
  }
  return Offset(index, LayoutStrides(shape_));
}

StatusOr<Literal> Literal::Relayout(const Layout& layout) const {
  Literal result;
  Status status = Guard([&] {
    if (shape_.is_tuple()) Fail("Relayout: expected an array, found {}", ingot::ToString(shape_));
    result = StoredAs(*this, ShapeUtil::MakeShapeWithLayout(shape_.element_type(), shape_.dimensions(), layout));
  });
  if (!status.ok()) return status;
  return result;
}

std::string Literal::ToString() const {
  if (shape_.is_tuple()) {
    std::string text = "(";
    for (const Literal& element : elements_) text += (text.size() > 1 ? ", " : "") + element.ToString();
    return text + ")";
  }
  std::string text = ingot::ToString(shape_) + " ";
  if (ElementCount(shape_) == 0) return text + "{}";
  AppendValues(*this, LayoutStrides(shape_), 0, 0, text);
  return text;
}

std::vector<const Literal*> Leaves(const Literal& literal) {
  std::vector<const Literal*> leaves;
  AppendLeaves(literal, leaves);
  return leaves;
}

Literal FromLeaves(const Shape& shape, std::vector<Literal> leaves) {
  size_t next = 0;
  return TakeLeaves(shape, leaves, next);
}

Literal AllocateLiteral(const Shape& shape) {
  ValidateShape(shape);
  if (ByteSize(shape) > MemoryLimit()) CheckFitsInMemory(ByteSize(shape), ToString(shape));
  return Literal(shape);
}

Literal StoredAs(const Literal& source, const Shape& shape) {
  if (source.shape() == shape) return source;
  Literal result = AllocateLiteral(shape);
  const int64 width = ByteWidth(shape.element_type());
  std::byte* target = result.bytes().data();
  if (!shape.layout().padded_dimensions.empty()) {
    const Literal padding = PaddingOf(shape);
    for (int64 at = 0; at < std::ssize(result.bytes()); at += width) {
      std::memcpy(target + at, padding.bytes().data(), width);
    }
  }
  if (ElementCount(shape) == 0) return result;
  const Dims from = LayoutStrides(source.shape());
  const Dims to = LayoutStrides(shape);
  Dims index(shape.rank());
  do {
    std::memcpy(target + Offset(index, to) * width, source.bytes().data() + Offset(index, from) * width, width);
  } while (NextIndex(index, shape.dimensions()));
  return result;
}

Literal WithDefaultLayout(const Literal& literal) {
  std::vector<Literal> leaves;
  for (const Literal* leaf : Leaves(literal)) leaves.push_back(StoredAs(*leaf, WithDefaultLayout(leaf->shape())));
  return FromLeaves(literal.shape(), std::move(leaves));
}

uint64 ElementBits(const Literal& array, int64 position) {
  const PrimitiveType type = array.shape().element_type();
  uint64 bits = 0;
  std::memcpy(&bits, array.bytes().data() + position * ByteWidth(type), std::min<size_t>(ByteWidth(type), 8));
  return type == C128 ? bits : bits & InfoOf(type).mask();
}

void SetElementBits(Literal& array, int64 position, uint64 bits) {
  const PrimitiveType type = array.shape().element_type();
  Require(type != C128, "a c128 does not fit 64 bits");
  bits &= InfoOf(type).mask();
  std::memcpy(array.bytes().data() + position * ByteWidth(type), &bits, ByteWidth(type));
}

int64 ElementAsInteger(const Literal& array, int64 position) {
  const PrimitiveType type = array.shape().element_type();
  const int unused = IsSigned(type) ? 64 - InfoOf(type).bits : 0;
  return static_cast<int64>(ElementBits(array, position) << unused) >> unused;
}

double ElementAsDouble(const Literal& array, int64 position) {
  const PrimitiveType type = array.shape().element_type();
  if (IsFloat(type)) return DecodeFloat(type, ElementBits(array, position));
  if (IsSigned(type)) return static_cast<double>(ElementAsInteger(array, position));
  return static_cast<double>(ElementBits(array, position));
}

std::string ElementToString(const Literal& array, int64 position) {
  const PrimitiveType type = array.shape().element_type();
  if (IsComplex(type)) {
    const std::complex<double> value = type == C64 ? std::complex<double>(array.data<std::complex<float>>()[position])
                                                   : array.data<std::complex<double>>()[position];
    const PrimitiveType part = RealTypeOf(type);
    return fmt::format("({}, {})", FloatToString(part, value.real()), FloatToString(part, value.imag()));
  }
  if (IsFloat(type)) return FloatToString(type, ElementAsDouble(array, position));
  if (type == PRED) return ElementBits(array, position) != 0 ? "true" : "false";
  if (IsSigned(type)) return std::to_string(ElementAsInteger(array, position));
  return std::to_string(ElementBits(array, position));
}

Literal ScalarLiteral(PrimitiveType type, double value) {
  if (type == C64) return Literal::R0(std::complex<float>(static_cast<float>(value)));
  if (type == C128) return Literal::R0(std::complex<double>(value));
  if (IsFloat(type)) return ScalarFromBits(type, EncodeFloat(type, value));
  if (type == PRED) return Literal::R0(value != 0);
  const uint64 highest = IsSigned(type) ? InfoOf(type).mask() >> 1 : InfoOf(type).mask();
  const int64 lowest = IsSigned(type) ? -static_cast<int64>(highest) - 1 : 0;
  value = std::isnan(value) ? 0 : std::nearbyint(value);
  if (value >= static_cast<double>(highest)) return ScalarFromBits(type, highest);
  if (value > 0) return ScalarFromBits(type, static_cast<uint64>(value));
  return ScalarFromBits(type, static_cast<int64>(std::max(value, static_cast<double>(lowest))));
}

Literal ScalarFromBits(PrimitiveType type, uint64 bits) {
  Literal scalar(ArrayShape(type));
  SetElementBits(scalar, 0, bits);
  return scalar;
}

Literal LowestValue(PrimitiveType type) { return ExtremeValue(type, false); }
Literal HighestValue(PrimitiveType type) { return ExtremeValue(type, true); }

}  // namespace ingot
