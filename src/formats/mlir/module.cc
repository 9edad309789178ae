#include "formats/mlir/module.h"

#include "base/error.h"
#include "formats/array_text.h"

namespace ingot::formats::mlir {
namespace {

// Far above any list of dimensions. It keeps a splat of a huge shape from being written out.
constexpr int64 kMaxListSize = 4096;

[[noreturn]] void WrongKind(const Attribute& attribute, std::string_view expected) {
  if (attribute.name.empty()) Fail("expected {} in a list", expected);
  Fail("the attribute '{}' must be {}", attribute.name, expected);
}

}  // namespace

std::optional<Literal> ElementsFromBytes(std::span<const std::byte> data, const Shape& shape) {
  const PrimitiveType type = shape.element_type();
  const int64 count = ElementCount(shape);
  const bool whole = std::ssize(data) == ByteSize(shape);
  const bool packed = !whole && type == PRED && std::ssize(data) == CeilDiv(count, 8);
  if (!whole && !packed && std::ssize(data) != ByteWidth(type)) return std::nullopt;
  Literal array = AllocateLiteral(whole || packed ? shape : ArrayShape(type));
  const std::span<std::byte> bytes = array.bytes();
  std::ranges::copy(data, bytes.begin());
  if (packed) {
    for (int64 i = count - 1; i >= 0; --i) bytes[i] = bytes[i / 8] >> (i % 8);
  }
  if (const int bits = InfoOf(type).bits; bits < 8) {
    for (std::byte& byte : bytes) byte &= static_cast<std::byte>((1 << bits) - 1);
  }
  return array;
}

Attribute Attribute::Number(const Literal& scalar) {
  const TypeInfo& type = InfoOf(scalar.shape().element_type());
  Attribute number = IsFloat(type.type) ? Attribute{.kind = Kind::kFloat, .real = ElementAsDouble(scalar, 0)}
                                        : Integer(ElementAsInteger(scalar, 0));
  number.text = type.mlir_name;
  return number;
}

Attribute Attribute::List(const Dims& values) {
  Attribute list{.kind = Kind::kList};
  for (const int64 value : values) list.items.push_back(Integer(value));
  return list;
}

int64 Attribute::AsInteger() const {
  if (kind != Kind::kInteger) WrongKind(*this, "an integer");
  return integer;
}

double Attribute::AsFloat() const {
  if (kind != Kind::kFloat && kind != Kind::kInteger) WrongKind(*this, "a number");
  return kind == Kind::kFloat ? real : static_cast<double>(integer);
}

const std::string& Attribute::AsString() const {
  if (kind != Kind::kString) WrongKind(*this, "a name");
  return text;
}

bool HasOpenSizes(const Shape& declared) {
  return Contains(declared.dimensions(), kOpenSize) || std::ranges::any_of(declared.tuple_shapes(), HasOpenSizes);
}

Shape Least(const Shape& declared) {
  if (!HasOpenSizes(declared)) return declared;
  Dims dims = declared.dimensions();
  std::ranges::replace(dims, kOpenSize, 1);
  std::vector<Shape> elements = declared.tuple_shapes();
  std::ranges::transform(elements, elements.begin(), Least);
  return declared.is_tuple() ? ShapeUtil::MakeTupleShape(elements) : ArrayShape(declared.element_type(), dims);
}

bool Fits(const Shape& shape, const Shape& declared) {
  if (!HasOpenSizes(declared)) return shape == declared;
  const auto fits = [](int64 size, int64 wanted) { return size == wanted || wanted == kOpenSize; };
  return shape.element_type() == declared.element_type() &&
         std::ranges::equal(shape.dimensions(), declared.dimensions(), fits) &&
         std::ranges::equal(shape.tuple_shapes(), declared.tuple_shapes(), Fits);
}

Dims Attribute::AsIntegers() const {
  Dims values;
  if (kind == Kind::kList) {
    for (const Attribute& item : items) {
      const Dims more = item.kind == Kind::kList ? item.AsIntegers() : Dims{item.AsInteger()};
      values.insert(values.end(), more.begin(), more.end());
    }
  } else if (kind == Kind::kElements && (IsInteger(shape->element_type()) || shape->element_type() == PRED) &&
             ElementCount(*shape) <= kMaxListSize) {
    const bool splat = elements->shape().rank() == 0;
    for (int64 i = 0; i < ElementCount(*shape); ++i) values.push_back(ElementAsInteger(*elements, splat ? 0 : i));
  } else {
    WrongKind(*this, "a list of integers");
  }
  if (std::ssize(values) > kMaxListSize) WrongKind(*this, "a short list of integers");
  return values;
}

std::string Attribute::ToText() const {
  switch (kind) {
    case Kind::kInteger: return fmt::format("{}{}{}", integer, text.empty() ? "" : " : ", text);
    case Kind::kFloat: return fmt::format("{} : {}", real, text);
    case Kind::kString: return fmt::format("{:?}", text);
    case Kind::kElements:
      return fmt::format("{} {}", ToString(*shape), PrintElements(*elements, std::numeric_limits<int32>::max()));
    case Kind::kList:
    case Kind::kDictionary: {
      std::string list;
      for (const Attribute& item : items)
        list +=
            fmt::format("{}{}{}{}", list.empty() ? "" : ", ", item.name, item.name.empty() ? "" : " = ", item.ToText());
      return kind == Kind::kList ? "[" + list + "]" : "{" + list + "}";
    }
    default: Unsupported("it holds a kind of attribute that is not supported");
  }
}

void Attribute::Set(std::string_view key, Attribute value) {
  value.name = key;
  items.push_back(std::move(value));
}

const Attribute* Attribute::Find(std::string_view key) const {
  if (kind != Kind::kDictionary) WrongKind(*this, "a structure");
  const auto found = std::ranges::find(items, key, &Attribute::name);
  if (found == items.end()) return nullptr;
  found->was_found = true;
  return &*found;
}

const Attribute& Attribute::At(std::string_view key) const {
  const Attribute* found = Find(key);
  if (found == nullptr) Fail("the attribute '{}' is missing", key);
  return *found;
}

int64 Attribute::IntegerOr(std::string_view key, int64 fallback) const {
  const Attribute* found = Find(key);
  return found != nullptr ? found->AsInteger() : fallback;
}

Dims Attribute::IntegersOr(std::string_view key, Dims fallback) const {
  const Attribute* found = Find(key);
  return found != nullptr ? found->AsIntegers() : std::move(fallback);
}

std::string Attribute::StringOr(std::string_view key, const std::string& fallback) const {
  const Attribute* found = Find(key);
  return found != nullptr && found->kind == Kind::kString ? found->text : fallback;
}

}  // namespace ingot::formats::mlir
