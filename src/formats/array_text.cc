#include "formats/array_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <optional>

#include "ops/compositions.h"

namespace ingot::formats {
namespace {

uint64 LowBits(int count) { return count >= 64 ? ~uint64{0} : (uint64{1} << count) - 1; }

std::optional<uint64> ParseUnsigned(std::string_view text) {
  const bool hex = text.starts_with("0x") || text.starts_with("0X");
  if (hex) text.remove_prefix(2);
  uint64 value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, hex ? 16 : 10);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::optional<uint64> IntegerBits(std::string_view text, const TypeInfo& type, bool signless) {
  if (type.kind == TypeKind::kPred && (text == "true" || text == "false")) return text == "true" ? 1 : 0;
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  const std::optional<uint64> magnitude = ParseUnsigned(text);
  if (!magnitude) return std::nullopt;
  const bool is_signed = type.kind == TypeKind::kSigned;
  if (negative) {
    if (*magnitude > (is_signed ? LowBits(type.bits - 1) + 1 : 0)) return std::nullopt;
    return (0 - *magnitude) & LowBits(type.bits);
  }
  const bool whole_width = !is_signed || signless || text.starts_with("0x");
  return *magnitude <= LowBits(type.bits - (whole_width ? 0 : 1)) ? magnitude : std::nullopt;
}

template <class Float>
std::optional<Float> ParseDecimal(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  Float value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc::invalid_argument || end != text.data() + text.size()) return std::nullopt;
  // from_chars does not say on which side the range was left.
  if (error != std::errc()) return static_cast<Float>(std::strtold(std::string(text).c_str(), nullptr));
  return value;
}

std::optional<uint64> FloatBits(std::string_view text, const TypeInfo& type) {
  if (text.starts_with("0x") || text.starts_with("0X")) {
    const std::optional<uint64> bits = ParseUnsigned(text);
    return bits && *bits <= LowBits(type.bits) ? bits : std::nullopt;
  }
  if (type.type == F32) {  // directly, so as not to round twice
    const std::optional<float> value = ParseDecimal<float>(text);
    return value ? std::optional<uint64>(std::bit_cast<uint32>(*value)) : std::nullopt;
  }
  const std::optional<double> value = ParseDecimal<double>(text);
  if (!value) return std::nullopt;
  // MLIR writes the least value of a format that has no zero as 0.
  return *value == 0 && !type.format.has_sign ? 0 : EncodeFloat(type.type, *value);
}

void ParseReal(Scanner& in, PrimitiveType type, std::byte* destination, bool signless) {
  const TypeInfo& info = InfoOf(type);
  const ir::Location place = in.Here();
  const std::string_view text = in.Number();
  std::optional<uint64> bits = IsFloat(type) ? FloatBits(text, info) : IntegerBits(text, info, signless);
  if (bits && IsFloat(type) && text.ends_with("nan") && in.PeekAdjacent() == '(') {
    in.Expect('(');
    const uint64 mask = LowBits(info.format.mantissa_bits);
    const std::optional<uint64> payload = ParseUnsigned(in.Number());
    bits = payload && *payload != 0 && *payload <= mask ? std::optional((*bits & ~mask) | *payload) : std::nullopt;
    in.Expect(')');
  }
  if (!bits) FailAt(place, "'{}' is not a value of type {}", Excerpt(text), info.name);
  std::memcpy(destination, &*bits, info.bytes);
}

void ParseValue(Scanner& in, Literal& array, int64 position, bool signless) {
  const PrimitiveType type = array.shape().element_type();
  std::byte* destination = array.bytes().data() + position * ByteWidth(type);
  if (!IsComplex(type)) return ParseReal(in, type, destination, signless);
  const PrimitiveType part = RealTypeOf(type);
  const bool pair = in.Accept('(');
  ParseReal(in, part, destination, signless);
  if (!pair) return;
  in.Expect(',');
  ParseReal(in, part, destination + ByteWidth(part), signless);
  in.Expect(')');
}

[[noreturn]] void FailOnOmission(const ir::Location& place) {
  FailAt(place,
         "the values of this constant were left out when the program was printed; XLA keeps them with "
         "--xla_dump_large_constants");
}

void ParseDimension(Scanner& in, Literal& array, int64 dimension, int64& position, char open, char close) {
  const Shape& shape = array.shape();
  if (dimension == shape.rank()) return ParseValue(in, array, position++, open == '[');
  const ir::Location place = in.Here();
  const int64 size = shape.dimensions()[dimension];
  int64 count = 0;
  in.Expect(open);
  in.ListUntil(close, [&] {
    if (in.Accept("...")) FailOnOmission(place);
    if (++count > size) FailAt(place, "dimension {} of {} has more than {} entries", dimension, ToString(shape), size);
    ParseDimension(in, array, dimension + 1, position, open, close);
  });
  if (count < size && (count > 0 || ElementCount(shape) > 0)) {
    FailAt(place, "dimension {} of {} has {} entries, expected {}", dimension, ToString(shape), count, size);
  }
}

Dims ParseIntegers(Scanner& in) {
  Dims values;
  while (in.AtInteger()) {
    values.push_back(in.Integer());
    if (!in.Accept(',')) break;
  }
  return values;
}

Layout ParseLayout(Scanner& in) {
  Scanner inside = in;
  if (in.SkipBrackets().find("T(") != std::string_view::npos)
    UnsupportedAt(inside.Here(), "tiled layouts are not supported");
  inside.Expect('{');
  Layout layout{ParseIntegers(inside)};
  if (inside.Accept(':') && inside.AcceptWord("padded")) {
    inside.Expect('(');
    layout.padded_dimensions = ParseIntegers(inside);
    inside.Expect(';');
    const int64 value = inside.Integer();
    if (value < 0 || value > static_cast<int>(PaddingValue::kHighest)) FailAt(inside.Here(), "unknown padding value");
    layout.padding_value = static_cast<PaddingValue>(value);
  }
  return layout;
}

std::string Commas(const Dims& values) { return fmt::format("{}", fmt::join(values, ",")); }

// Unlike ElementToString, this keeps the sign and the payload of a NaN.
std::string PrintFloat(PrimitiveType type, const std::byte* source) {
  const TypeInfo& info = InfoOf(type);
  uint64 bits = 0;
  std::memcpy(&bits, source, info.bytes);
  bits &= LowBits(info.bits);
  if (!std::isnan(DecodeFloat(type, bits))) return ElementToString(ScalarFromBits(type, bits), 0);
  if (FloatBits("nan", info) == bits) return "nan";
  const std::string text = bits >> (info.bits - 1) != 0 ? "-nan" : "nan";
  return FloatBits(text, info) == bits ? text
                                       : fmt::format("{}({:#x})", text, bits & LowBits(info.format.mantissa_bits));
}

void PrintDimension(const Literal& array, int64 dimension, int64 position, int64 edge, std::string& text) {
  const Shape& shape = array.shape();
  if (dimension == shape.rank()) {
    text += PrintElement(array, position);
    return;
  }
  const int64 size = shape.dimensions()[dimension];
  const std::string separator =
      edge > 0 && dimension + 1 < shape.rank() ? ",\n" + std::string(dimension + 1, ' ') : std::string(", ");
  text += '{';
  for (int64 i = 0; i < size; ++i) {
    if (i > 0) text += separator;
    if (edge > 0 && i == edge && size - edge > edge) {
      text += "..." + separator;
      i = size - edge;
    }
    PrintDimension(array, dimension + 1, position * size + i, edge, text);
  }
  text += '}';
}

}  // namespace

void ParseElement(Scanner& in, Literal& array, int64 position) { ParseValue(in, array, position, /*signless=*/true); }

Literal ParseElements(Scanner& in, const Shape& shape, char open, char close) {
  if (static_cast<uint64>(ElementCount(shape)) > in.remaining()) {
    Scanner inside = in;
    while (inside.Accept(open)) {
    }
    if (inside.Accept("...")) FailOnOmission(in.Here());
    FailAt(in.Here(), "too few values for {}", ToString(shape));
  }
  Literal array = AllocateLiteral(WithDefaultLayout(shape));
  int64 position = 0;
  ParseDimension(in, array, 0, position, open, close);
  return array;
}

Shape ParseHloShape(Scanner& in) {
  const Scanner::Nested nested(in);
  const ir::Location place = in.Here();
  if (in.Accept('(')) {
    std::vector<Shape> elements;
    in.ListUntil(')', [&] { elements.push_back(ParseHloShape(in)); });
    return Validated(ShapeUtil::MakeTupleShape(elements), place);
  }
  const std::string_view name = in.Word("a shape");
  const auto type = std::ranges::find(AllTypes(), name, &TypeInfo::name);
  if (name != "token" && (type == AllTypes().end() || type->type == TUPLE)) {
    FailAt(place, "expected a shape such as f32[2,3], found '{}'", Excerpt(name));
  }
  in.Expect('[');
  const Dims dims = ParseIntegers(in);
  if (in.Peek() == '<' || in.Peek() == '?') UnsupportedAt(in.Here(), "dynamic dimensions are not supported");
  in.Expect(']');
  if (name == "token") return ops::TokenShape();
  if (in.PeekAdjacent() != '{') return Validated(ArrayShape(type->type, dims), place);
  return Validated(ShapeUtil::MakeShapeWithLayout(type->type, dims, ParseLayout(in)), place);
}

Shape Validated(Shape shape, const ir::Location& place) {
  try {
    ValidateShape(shape);
  } catch (const Error& error) {
    RethrowAt(error, place);
  }
  return shape;
}

std::string PrintHloShape(const Shape& shape) {
  if (shape.is_tuple()) {
    std::string text;
    for (const Shape& element : shape.tuple_shapes()) text += (text.empty() ? "" : ", ") + PrintHloShape(element);
    return "(" + text + ")";
  }
  std::string text = fmt::format("{}[{}]", InfoOf(shape.element_type()).name, Commas(shape.dimensions()));
  if (shape == WithDefaultLayout(shape)) return text;
  const Layout& layout = shape.layout();
  if (layout.padded_dimensions.empty() && layout.padding_value == PaddingValue::kZero) {
    return fmt::format("{}{{{}}}", text, Commas(layout.minor_to_major));
  }
  return fmt::format("{}{{{}:padded({};{})}}", text, Commas(layout.minor_to_major), Commas(layout.padded_dimensions),
                     static_cast<int>(layout.padding_value));
}

std::string PrintElement(const Literal& array, int64 position) {
  const PrimitiveType type = array.shape().element_type();
  const std::byte* source = array.bytes().data() + position * ByteWidth(type);
  if (IsComplex(type)) {
    const PrimitiveType part = RealTypeOf(type);
    return fmt::format("({}, {})", PrintFloat(part, source), PrintFloat(part, source + ByteWidth(part)));
  }
  return IsFloat(type) ? PrintFloat(type, source) : ElementToString(array, position);
}

std::string PrintElements(const Literal& array, int64 edge) {
  if (ElementCount(array.shape()) == 0) return "{}";
  std::string text;
  PrintDimension(array, 0, 0, edge, text);
  return text;
}

}  // namespace ingot::formats
