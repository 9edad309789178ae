#include "formats/mlir/ffi_settings.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "formats/scanner.h"

namespace ingot::formats::mlir {
namespace {

nlohmann::json Leaf(const char* kind, PrimitiveType type, std::span<const std::byte> bytes, int64 repeats = 1) {
  nlohmann::json list = nlohmann::json::array();
  for (; repeats > 0; --repeats) {
    for (const std::byte byte : bytes) list.push_back(static_cast<int>(byte));
  }
  return {kind, static_cast<int>(type), list};
}

PrimitiveType TypeOfNumber(const Attribute& number) {
  if (number.text.empty()) return PRED;
  for (const TypeInfo& info : AllTypes()) {
    if (info.mlir_name == number.text) return info.type;
  }
  Unsupported("the attribute '{}' has the type {}", Excerpt(number.name), Excerpt(number.text));
}

nlohmann::json Encoded(const Attribute& attribute) {
  using enum Attribute::Kind;
  switch (attribute.kind) {
    case kString: return Leaf("string", U8, std::as_bytes(std::span(attribute.text)));
    case kInteger:
    case kFloat: {
      const PrimitiveType type = TypeOfNumber(attribute);
      const uint64 bits = attribute.kind == kFloat ? EncodeFloat(type, attribute.real) : attribute.integer;
      return Leaf("scalar", type, std::as_bytes(std::span(&bits, 1)).first(ByteWidth(type)));
    }
    case kElements: {
      const Literal& elements = *attribute.elements;
      return Leaf("array", elements.shape().element_type(), elements.bytes(),
                  elements.shape().rank() == 0 ? Product(attribute.shape->dimensions()) : 1);
    }
    case kDictionary: {
      nlohmann::json object = nlohmann::json::object();
      for (const Attribute& item : attribute.items) object[item.name] = Encoded(item);
      return object;
    }
    default:
      Unsupported("the attribute '{}' is not a number, an array, a string or a dictionary", Excerpt(attribute.name));
  }
}

}  // namespace

std::string FfiSettings(const Attribute& dictionary) { return Encoded(dictionary).dump(); }

}  // namespace ingot::formats::mlir
