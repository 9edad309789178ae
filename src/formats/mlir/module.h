// A StableHLO program as MLIR's generic form has it: what a reader produces, and what convert.h turns into a graph.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace ingot::formats::mlir {

// Each stored integer stands for (integer - zero point) * scale.
struct Quantization {
  PrimitiveType expressed = F32;
  int64 low = 0;  // the range of the integers
  int64 high = 0;
  int64 axis = -1;  // along which there is a scale and a zero point for each position, if not one for all
  std::vector<double> scales = {};
  Dims zero_points = {};
  bool operator==(const Quantization&) const = default;
};

// The shape of a quantized tensor is that of its integers.
struct DeclaredType : Shape {
  std::optional<Quantization> quantization = {};
};
using ShapePtr = std::shared_ptr<const DeclaredType>;

inline ShapePtr Declared(Shape shape) { return std::make_shared<const DeclaredType>(DeclaredType{std::move(shape)}); }

bool HasOpenSizes(const Shape& declared);
// With 1 for each open size.
Shape Least(const Shape& declared);
bool Fits(const Shape& shape, const Shape& declared);

struct Attribute {
  enum class Kind : std::uint8_t {
    kOpaque,   // of a kind that Ingot does not read
    kInteger,  // booleans too
    kFloat,
    kString,  // symbols and the values of enumerations too
    kList,
    kDictionary,  // structures too
    kElements,
    kFunctionType,
  };

  Kind kind = Kind::kOpaque;
  std::string name = {};  // its key in a dictionary
  int64 integer = 0;
  double real = 0;
  std::string text = {};  // of a number, its type
  std::vector<Attribute> items = {};
  // Of elements, their array's; of a function type, the tuple of its results.
  ShapePtr shape = {};
  // A scalar if all elements are equal.
  std::shared_ptr<const Literal> elements = {};
  mutable bool was_found = false;  // by Find, so that one that no rule asks for can be refused

  static Attribute Integer(int64 value) { return {.kind = Kind::kInteger, .integer = value}; }
  static Attribute String(std::string text) { return {.kind = Kind::kString, .text = std::move(text)}; }
  static Attribute Number(const Literal& scalar);
  static Attribute List(const Dims& values);
  static Attribute Dictionary() { return {.kind = Kind::kDictionary}; }

  // These throw if the attribute is of another kind.
  int64 AsInteger() const;
  double AsFloat() const;
  const std::string& AsString() const;
  // Flattens nested lists and elements.
  Dims AsIntegers() const;

  // Much as MLIR writes it. Throws if any part is opaque.
  std::string ToText() const;

  // For dictionaries.
  void Set(std::string_view key, Attribute value);
  const Attribute* Find(std::string_view key) const;
  const Attribute& At(std::string_view key) const;
  int64 IntegerOr(std::string_view key, int64 fallback) const;
  Dims IntegersOr(std::string_view key, Dims fallback = {}) const;
  std::string StringOr(std::string_view key, const std::string& fallback = "") const;
};

// MLIR's raw data holds every element or one for all, and may pack booleans eight to a byte. Nothing if it is none of
// these.
std::optional<Literal> ElementsFromBytes(std::span<const std::byte> data, const Shape& shape);

// Values are numbered from 0 through the module, in the order in which they are defined. An operation's results come
// after all the values of its regions.
using ValueId = int;

struct Operation;

struct Region {
  ValueId first_argument = 0;
  std::vector<std::string> argument_names;  // one for each argument; empty where unknown
  std::vector<Operation> operations;        // the last one returns
};

struct Operation {
  std::string name;
  std::vector<ValueId> operands;
  ValueId first_result = 0;
  int result_count = 0;
  Attribute attributes = Attribute::Dictionary();
  std::vector<Region> regions;
  ir::Location place;  // in the text
  int source = -1;     // in Module::sources
};

struct Module {
  std::vector<Operation> operations;
  std::vector<ShapePtr> value_shapes;  // as declared
  std::vector<ir::Location> sources;   // places in the program from which this one was made
  ir::Location place;
};

}  // namespace ingot::formats::mlir
