#include "formats/mlir/attribute_parser.h"

#include <array>
#include <utility>

#include "base/limits.h"
#include "formats/array_text.h"
#include "formats/mlir/quantized.h"
#include "ops/compositions.h"

namespace ingot::formats::mlir {
namespace {

using Kind = Attribute::Kind;

std::optional<PrimitiveType> ScalarType(std::string_view name) {
  if (name == "index") return S64;
  if (name.starts_with("si")) name.remove_prefix(1);
  const auto found = std::ranges::find(AllTypes(), name, &TypeInfo::mlir_name);
  if (found == AllTypes().end() || found->type == TUPLE) return std::nullopt;
  return found->type;
}

// Decodes two digits into each byte of `bytes`.
void DecodeHex(std::string_view digits, std::span<std::byte> bytes, const ir::Location& place) {
  static constexpr auto kValues = [] {
    std::array<std::uint8_t, 256> values{};
    values.fill(16);
    for (std::uint8_t i = 0; i < 16; ++i) values["0123456789abcdef"[i]] = values["0123456789ABCDEF"[i]] = i;
    return values;
  }();
  unsigned seen = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    const unsigned high = kValues[static_cast<unsigned char>(digits[2 * i])];
    const unsigned low = kValues[static_cast<unsigned char>(digits[2 * i + 1])];
    seen |= high | low;
    bytes[i] = static_cast<std::byte>(high << 4 | low);
  }
  if (seen > 15) FailAt(place, "this constant has a character that is not a hexadecimal digit");
}

Literal HexElements(std::string_view digits, const Shape& shape, const ir::Location& place) {
  std::vector<std::byte> bytes(digits.size() / 2);
  DecodeHex(digits, bytes, place);
  std::optional<Literal> array = digits.size() % 2 == 0 ? ElementsFromBytes(bytes, shape) : std::nullopt;
  if (!array) {
    FailAt(place, "this constant has {} hexadecimal digits, but {} takes {} bytes", digits.size(), ToString(shape),
           ByteSize(shape));
  }
  return std::move(*array);
}

int Clamped(int64 value) { return static_cast<int>(std::clamp<int64>(value, 0, std::numeric_limits<int>::max())); }

}  // namespace

PrimitiveType AttributeParser::ElementType() {
  const ir::Location place = in_.Here();
  if (in_.Accept('!')) {
    const std::string_view name = in_.Word("a type");
    UnsupportedAt(place, "the type !{} is not supported here", Excerpt(name));
  }
  std::string name(in_.Word("an element type"));
  if (name == "complex") {
    in_.Expect('<');
    name += fmt::format("<{}>", in_.Word("an element type"));
    in_.Expect('>');
  }
  const std::optional<PrimitiveType> type = ScalarType(name);
  if (!type) UnsupportedAt(place, "the element type '{}' is not supported", Excerpt(name));
  return *type;
}

// "<i8<-127:127>:f32:1, {0.5:3, 0.25}>". Gives the type of the integers.
PrimitiveType AttributeParser::QuantizedType(Quantization& quantization) {
  in_.Expect('<');
  const ir::Location place = in_.Here();
  std::string name(in_.Word("an integer type"));
  if (name.starts_with('u') && !name.starts_with("ui")) name.insert(1, "i");
  const std::optional<PrimitiveType> storage = ScalarType(name);
  if (!storage || !IsInteger(*storage))
    UnsupportedAt(place, "quantized values cannot be stored as '{}'", Excerpt(name));
  std::tie(quantization.low, quantization.high) = RangeOfStorage(*storage);
  if (in_.Accept('<')) {
    quantization.low = in_.Integer();
    in_.Expect(':');
    quantization.high = in_.Integer();
    in_.Expect('>');
  }
  in_.Expect(':');
  quantization.expressed = ElementType();
  if (in_.Accept(':')) {
    if (in_.Peek() == '{') UnsupportedAt(in_.Here(), "quantization in blocks is not part of StableHLO");
    quantization.axis = in_.Integer();
  }
  in_.Expect(',');
  const auto parameters = [&] {
    Literal scale(ArrayShape(F64));
    ParseElement(in_, scale, 0);
    quantization.scales.push_back(ElementAsDouble(scale, 0));
    quantization.zero_points.push_back(in_.Accept(':') ? in_.Integer() : 0);
  };
  in_.Accept('{') ? in_.ListUntil('}', parameters) : parameters();
  in_.Expect('>');
  return *storage;
}

DeclaredType AttributeParser::TensorType() {
  const ir::Location place = in_.Here();
  in_.Expect('<');
  Dims dims;
  while (in_.AtInteger() || in_.Peek() == '?') {
    if (in_.Peek() == '-') in_.Expected("a size that is not negative");
    dims.push_back(in_.Accept('?') ? kOpenSize : in_.Integer());
    in_.Expect('x');
  }
  if (in_.Peek() == '*') UnsupportedAt(in_.Here(), "arrays of unknown rank are not supported");
  std::optional<Quantization> quantization;
  const Shape shape =
      ArrayShape(in_.Accept("!quant.uniform") ? QuantizedType(quantization.emplace()) : ElementType(), dims);
  if (in_.Peek() == ',') UnsupportedAt(in_.Here(), "tensor encodings (bounds and sparsity) are not supported");
  in_.Expect('>');
  Validated(Least(shape), place);
  DeclaredType type{shape, std::move(quantization)};
  try {
    CheckQuantization(type);
  } catch (const Error& error) {
    RethrowAt(error, place);
  }
  return type;
}

ShapePtr AttributeParser::Type() {
  if (in_.AcceptWord("tensor")) {
    Scanner after = in_;
    ShapePtr& known = types_[after.SkipBrackets()];
    if (known) {
      in_ = std::move(after);
    } else {
      known = std::make_shared<const DeclaredType>(TensorType());
    }
    return known;
  }
  if (in_.AcceptWord("tuple")) {
    const Scanner::Nested nested(in_);
    const ir::Location place = in_.Here();
    std::vector<Shape> elements;
    in_.Expect('<');
    in_.ListUntil('>', [&] { elements.push_back(*Type()); });
    Validated(Least(ShapeUtil::MakeTupleShape(elements)), place);
    return Declared(ShapeUtil::MakeTupleShape(elements));
  }
  if (in_.Accept("!stablehlo.token") || in_.Accept("!mhlo.token")) return Declared(ops::TokenShape());
  if (in_.Peek() == '!') ElementType();  // refuses it by name
  in_.Expected("a type such as tensor<2x3xf32>");
}

ShapePtr AttributeParser::ArrayType() {
  in_.Expect(':');
  if (in_.PeekWord() != "tensor") in_.Expected("a tensor type");
  const ir::Location place = in_.Here();
  ShapePtr shape = Type();
  if (HasOpenSizes(*shape)) FailAt(place, "a constant cannot have an unknown size");
  return shape;
}

std::vector<ShapePtr> AttributeParser::ResultTypes(std::vector<Attribute>* attributes) {
  if (!in_.Accept('(')) return {Type()};
  std::vector<ShapePtr> types;
  in_.ListUntil(')', [&] {
    types.push_back(Type());
    if (attributes != nullptr) attributes->push_back(SignatureAttributes());
  });
  return types;
}

Attribute AttributeParser::SignatureAttributes() {
  Attribute kept = Attribute::Dictionary();
  if (in_.Peek() != '{') return kept;
  // The others may be of any dialect, with a syntax of its own.
  Scanner start = in_;
  const std::string_view text = in_.SkipBrackets();
  for (const std::string_view key : {"tf.aliasing_output", "jax.buffer_donor", "jax.result_info"}) {
    const size_t found = text.find(key);
    if (found == std::string_view::npos) continue;
    Scanner value(text.substr(found + key.size()), *start.Here().file, start.Here().line);
    if (!value.Accept('=')) continue;
    kept.Set(key, value.Peek() == '"'
                      ? Attribute::String(value.String())
                      : Attribute::Integer(value.AtInteger() ? value.Integer() : value.AcceptWord("true")));
  }
  return kept;
}

Attribute AttributeParser::FunctionType(const std::vector<ShapePtr>& results) {
  std::vector<Shape> shapes;
  shapes.reserve(results.size());
  for (const ShapePtr& shape : results) shapes.push_back(*shape);
  return {.kind = Kind::kFunctionType, .shape = Declared(ShapeUtil::MakeTupleShape(shapes))};
}

std::string AttributeParser::Symbol() {
  in_.Expect('@');
  return in_.Peek() == '"' ? in_.String() : std::string(in_.Word("a symbol's name"));
}

void AttributeParser::Entries(char close, Attribute& dictionary) {
  in_.ListUntil(close, [&] {
    const std::string key = in_.Peek() == '"' ? in_.String() : std::string(in_.Word("an attribute's name"));
    dictionary.Set(key, in_.Accept('=') ? Value(/*typed=*/true) : Attribute::Integer(1));
  });
}

void AttributeParser::Dictionary(Attribute& dictionary) {
  in_.Expect('{');
  Entries('}', dictionary);
}

Attribute AttributeParser::Number(bool typed) {
  Scanner start = in_;
  const std::string_view text = in_.Number();
  const bool fractional = !text.starts_with("0x") && text.find_first_of(".eE") != std::string_view::npos;
  PrimitiveType type = fractional ? F64 : S64;
  if (typed && in_.Accept(':')) type = ElementType();
  if (IsComplex(type)) FailAt(start.Here(), "a number cannot have a complex type");
  Literal value(ArrayShape(type));
  ParseElement(start, value, 0);
  return Attribute::Number(value);
}

Attribute AttributeParser::Dense() {
  // The type follows the values, so they are passed over first.
  Scanner values = in_;
  in_.SkipBrackets();
  const ShapePtr shape = ArrayType();
  values.Expect('<');
  const ir::Location place = values.Here();
  Literal array;
  if (values.Peek() == '"') {
    const std::string_view hex = values.RawString();
    if (!hex.starts_with("0x")) FailAt(place, "expected hexadecimal data that starts with 0x");
    array = HexElements(hex.substr(2), *shape, place);
  } else if (values.Peek() == '[' || (values.Peek() == '>' && ElementCount(*shape) > 0)) {
    array = ParseElements(values, *shape, '[', ']');
  } else {
    array = Literal(ArrayShape(shape->element_type()));
    if (values.Peek() != '>') ParseElement(values, array, 0);
  }
  values.Expect('>');
  return {.kind = Kind::kElements, .shape = shape, .elements = std::make_shared<const Literal>(std::move(array))};
}

Attribute AttributeParser::DenseResource() {
  const ir::Location place = in_.Here();
  in_.Expect('<');
  const std::string name = in_.Peek() == '"' ? in_.String() : std::string(in_.Word("a resource's name"));
  in_.Expect('>');
  const ShapePtr shape = ArrayType();
  ResourceUse& use = resource_uses_[{name, shape}];
  if (!use.elements) use = {std::make_shared<Literal>(), place};
  return {.kind = Kind::kElements, .shape = shape, .elements = use.elements};
}

Attribute AttributeParser::ConvolutionDimensions() {
  struct Part {
    std::string_view before, array, first_letter, first_name, second_letter, second_name;
  };
  Attribute numbers = Attribute::Dictionary();
  for (const Part& part : {Part{"", "input", "b", "batch", "f", "feature"},
                           Part{"x", "kernel", "o", "output_feature", "i", "input_feature"},
                           Part{"->", "output", "b", "batch", "f", "feature"}}) {
    in_.Expect(part.before);
    const ir::Location place = in_.Here();
    in_.Expect('[');
    Dims spatial;
    int64 position = 0;
    in_.ListUntil(']', [&] {
      if (in_.AcceptWord(part.first_letter)) {
        numbers.Set(fmt::format("{}_{}_dimension", part.array, part.first_name), Attribute::Integer(position));
      } else if (in_.AcceptWord(part.second_letter)) {
        numbers.Set(fmt::format("{}_{}_dimension", part.array, part.second_name), Attribute::Integer(position));
      } else {
        const int64 number = in_.Integer();
        if (number < 0 || number >= kMaxRank) FailAt(place, "there is no spatial dimension {}", number);
        if (number >= std::ssize(spatial)) spatial.resize(number + 1, -1);
        spatial[number] = position;
      }
      ++position;
    });
    if (Contains(spatial, -1) || position != std::ssize(spatial) + 2) {
      FailAt(place, "expected {}, {} and the spatial dimensions from 0 up, once each", part.first_letter,
             part.second_letter);
    }
    numbers.Set(fmt::format("{}_spatial_dimensions", part.array), Attribute::List(spatial));
  }
  return numbers;
}

Attribute AttributeParser::DialectAttribute() {
  const ir::Location place = in_.Here();
  in_.Expect('#');
  const std::string_view name = in_.Word("an attribute");
  if (in_.PeekAdjacent() != '<') {
    if (name.find('.') != std::string_view::npos) return {};
    const auto alias = attribute_aliases_.find(name);
    if (alias == attribute_aliases_.end()) FailAt(place, "#{} is not defined", Excerpt(name));
    return alias->second;
  }
  const std::string_view dialect = name.substr(0, name.find('.'));
  const std::string_view kind = name.substr(dialect.size());
  Attribute attribute;
  constexpr std::string_view kEnumerations[] = {"", ".rng_algorithm", ".rng_distribution", ".result_accuracy_mode"};
  constexpr std::string_view kStructures[] = {
      ".conv",           ".dot", ".dot_algorithm", ".gather", ".scatter", ".channel_handle", ".output_operand_alias",
      ".result_accuracy"};
  const bool is_enumeration = std::ranges::count(kEnumerations, kind) > 0;
  const bool is_known =
      (dialect == "stablehlo" || dialect == "mhlo") && (is_enumeration || std::ranges::count(kStructures, kind) > 0);
  if (!is_known && name != "chlo.ragged_dot") {
    in_.SkipBrackets();
    return attribute;
  }
  in_.Expect('<');
  if (is_enumeration) {
    if (kind.empty()) in_.Word("an enumeration's name");
    attribute = Attribute::String(std::string(in_.Word("an enumeration's value")));
    in_.Expect('>');
  } else if (kind == ".conv" && !in_.AcceptWord("raw")) {
    attribute = ConvolutionDimensions();
    in_.Expect('>');
  } else {
    attribute = Attribute::Dictionary();
    Entries('>', attribute);
  }
  return attribute;
}

Attribute AttributeParser::Value(bool typed) {
  const Scanner::Nested nested(in_);
  Attribute attribute;
  switch (in_.Peek()) {
    case '#': return DialectAttribute();
    case '@': return Attribute::String(Symbol());
    case '"': return Attribute::String(in_.String());
    case '!': Type(); return attribute;
    case '<': in_.SkipBrackets(); return attribute;
    case '{':
      attribute = Attribute::Dictionary();
      Dictionary(attribute);
      return attribute;
    case '[':
      attribute.kind = Kind::kList;
      in_.Expect('[');
      in_.ListUntil(']', [&] { attribute.items.push_back(Value(/*typed=*/true)); });
      return attribute;
    case '(':
      ResultTypes();
      in_.Expect("->");
      return FunctionType(ResultTypes());
    default: break;
  }
  if (in_.AtInteger()) return Number(typed);
  const std::string_view word = in_.Word("an attribute's value");
  if (word == "true" || word == "false") return Attribute::Integer(word == "true" ? 1 : 0);
  if (word == "dense") return Dense();
  if (word == "dense_resource") return DenseResource();
  if (word == "array") {
    attribute.kind = Kind::kList;
    in_.Expect('<');
    ElementType();
    in_.Accept(':');
    in_.ListUntil('>', [&] { attribute.items.push_back(Value(/*typed=*/false)); });
    return attribute;
  }
  if (in_.PeekAdjacent() != '<' && in_.PeekAdjacent() != '(') return Attribute::String(std::string(word));
  in_.SkipBrackets();
  return attribute;
}

int AttributeParser::AliasedLocation(std::string_view alias) {
  const auto [entry, is_new] = location_aliases_.try_emplace(alias, static_cast<int>(sources_.size()));
  if (is_new) sources_.emplace_back();  // aliases are mostly defined after their uses
  return entry->second;
}

// Of several places, the first known one is kept: in a call site, that is the innermost frame.
int AttributeParser::Location(std::string* name) {
  const Scanner::Nested nested(in_);
  int found = -1;
  const auto another = [&] {
    const int next = Location(nullptr);
    if (found < 0 || (next >= 0 && !sources_[found].file && sources_[next].file)) found = next;
  };
  if (in_.Accept('#')) {
    const std::string_view alias = in_.Word("an alias");
    if (name != nullptr && location_names_.contains(alias)) *name = location_names_.at(alias);
    return AliasedLocation(alias);
  }
  if (in_.AcceptWord("unknown")) return -1;
  if (in_.AcceptWord("callsite")) {
    in_.Expect('(');
    another();
    in_.ExpectWord("at");
    another();
    in_.Expect(')');
    return found;
  }
  if (in_.AcceptWord("fused")) {
    if (in_.Peek() == '<') in_.SkipBrackets();
    in_.Expect('[');
    in_.ListUntil(']', another);
    return found;
  }
  if (in_.Peek() != '"') in_.Expected("a location");
  std::string text = in_.String();
  if (in_.Accept('(')) {
    another();
    in_.Expect(')');
    return found;
  }
  if (!in_.Accept(':')) {
    if (name != nullptr) *name = std::move(text);
    return -1;
  }
  std::shared_ptr<const std::string>& file = files_[text];
  if (!file) file = std::make_shared<const std::string>(text);
  ir::Location source{file, Clamped(in_.Integer())};
  if (in_.Accept(':')) source.column = Clamped(in_.Integer());
  if (in_.AcceptWord("to")) {
    if (in_.AtInteger()) in_.Integer();
    in_.Expect(':');
    in_.Integer();
  }
  sources_.push_back(std::move(source));
  return static_cast<int>(sources_.size()) - 1;
}

int AttributeParser::OptionalLocation(std::string* name) {
  if (!in_.AcceptWord("loc")) return -1;
  in_.Expect('(');
  const int source = Location(name);
  in_.Expect(')');
  return source;
}

void AttributeParser::AliasDefinition() {
  in_.Expect('#');
  const std::string_view alias = in_.Word("an alias");
  in_.Expect('=');
  if (in_.PeekWord() != "loc") {
    // Each use copies the value, so aliases that hold aliases could double in size at each step. Nothing that Ingot
    // reads is kept in such an alias, or in a long one unless it is a constant, whose elements are shared.
    constexpr size_t kLongest = 1024;
    const size_t start = in_.position();
    Attribute value;
    if (in_.Peek() == '[' || in_.Peek() == '{') {
      in_.SkipBrackets();
    } else {
      auto earlier = std::exchange(attribute_aliases_, {});
      value = Value(/*typed=*/true);
      attribute_aliases_ = std::move(earlier);
    }
    const bool is_cheap = value.kind == Kind::kElements || in_.position() - start <= kLongest;
    attribute_aliases_[alias] = is_cheap ? std::move(value) : Attribute();
    return;
  }
  std::string name;
  const int source = OptionalLocation(&name);
  const int slot = AliasedLocation(alias);
  if (source >= 0) sources_[slot] = sources_[source];
  if (!name.empty()) location_names_[alias] = std::move(name);
}

void AttributeParser::Resources() {
  const auto key = [&] {
    std::string name = in_.Peek() == '"' ? in_.String() : std::string(in_.Word("a resource's name"));
    in_.Expect(':');
    return name;
  };
  const auto group = [&](const auto& item) {
    key();
    in_.Expect('{');
    in_.ListUntil('}', item);
  };
  const auto resource = [&] {
    const std::string name = key();
    resources_[name] = in_.Peek() == '"' ? in_.RawString() : in_.Word("a resource");
  };
  in_.Expect("{-#");
  in_.ListUntil('#', [&] { group([&] { group(resource); }); });
  in_.Expect("-}");
}

void AttributeParser::Finish() {
  constexpr size_t kPrefix = 2 + 8;  // "0x", then four bytes that give the alignment
  for (const auto& [key, use] : resource_uses_) {
    const auto& [name, shape] = key;
    const auto found = resources_.find(name);
    if (found == resources_.end() || found->second.size() < kPrefix) {
      FailAt(use.place, "the values of the constant '{}' were left out when the program was printed", Excerpt(name));
    }
    *use.elements = HexElements(found->second.substr(kPrefix), *shape, use.place);
  }
}

}  // namespace ingot::formats::mlir
