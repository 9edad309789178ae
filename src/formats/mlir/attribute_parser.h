// The parts of MLIR text that hold no values: types, attributes, locations, and the aliases and resources they use.
#pragma once

#include <map>
#include <unordered_map>

#include "formats/mlir/module.h"
#include "formats/scanner.h"

namespace ingot::formats::mlir {

class AttributeParser {
 public:
  AttributeParser(Scanner& in, std::vector<ir::Location>& sources) : in_(in), sources_(sources) {}

  ShapePtr Type();
  // One type, or any number in parentheses, each perhaps with attributes.
  std::vector<ShapePtr> ResultTypes(std::vector<Attribute>* attributes = nullptr);
  // Of the dictionary that may follow an argument's or a result's type: donations and names.
  Attribute SignatureAttributes();
  static Attribute FunctionType(const std::vector<ShapePtr>& results);

  // A colon and a type after a number or a string belong to it only if `typed`.
  Attribute Value(bool typed);
  // Adds "{key = value, ...}" to `dictionary`.
  void Dictionary(Attribute& dictionary);
  // The same after the opening bracket, up to `close`.
  void Entries(char close, Attribute& dictionary);
  // "[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]"
  Attribute ConvolutionDimensions();
  std::string Symbol();

  // Reads "loc(...)" if that comes next. Returns an index into the sources, or -1. A location that is only a name is
  // stored in `name`.
  int OptionalLocation(std::string* name = nullptr);

  // "#name = ..."
  void AliasDefinition();
  // "{-# ... #-}"
  void Resources();
  // Fills in the constants that refer to resources, which come last in a file.
  void Finish();

 private:
  struct ResourceUse {
    std::shared_ptr<Literal> elements;
    ir::Location place;
  };

  DeclaredType TensorType();
  PrimitiveType QuantizedType(Quantization& quantization);
  PrimitiveType ElementType();
  Attribute Number(bool typed);
  Attribute Dense();
  Attribute DenseResource();
  Attribute DialectAttribute();
  ShapePtr ArrayType();
  int Location(std::string* name);
  int AliasedLocation(std::string_view alias);

  Scanner& in_;
  std::vector<ir::Location>& sources_;
  std::unordered_map<std::string_view, ShapePtr> types_;  // by their text, since most are repeated
  std::unordered_map<std::string_view, int> location_aliases_;
  std::unordered_map<std::string_view, std::string> location_names_;
  std::unordered_map<std::string_view, Attribute> attribute_aliases_;
  std::unordered_map<std::string, std::shared_ptr<const std::string>> files_;
  std::unordered_map<std::string, std::string_view> resources_;
  std::map<std::pair<std::string, ShapePtr>, ResourceUse> resource_uses_;  // by name and type
};

}  // namespace ingot::formats::mlir
