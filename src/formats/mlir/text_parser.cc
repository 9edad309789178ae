#include "formats/mlir/text_parser.h"

#include "base/limits.h"
#include "formats/mlir/attribute_parser.h"
#include "formats/mlir/operations.h"

namespace ingot::formats::mlir {
namespace {

// Pretty forms abbreviate the names of attributes. A row without an operation holds for all others.
struct Keyword {
  std::string_view operation, keyword, attribute;
};
constexpr Keyword kKeywords[] = {
    {"stablehlo.transpose", "dims", "permutation"},
    {"stablehlo.reverse", "dims", "dimensions"},
    {"", "dims", "broadcast_dimensions"},
    {"stablehlo.iota", "dim", "iota_dimension"},
    {"stablehlo.dynamic_iota", "dim", "iota_dimension"},
    {"", "dim", "dimension"},
    {"stablehlo.broadcast", "sizes", "broadcast_sizes"},
    {"", "sizes", "slice_sizes"},
    {"", "low", "edge_padding_low"},
    {"", "high", "edge_padding_high"},
    {"", "interior", "interior_padding"},
    {"", "type", "fft_type"},
    {"", "length", "fft_length"},
    {"stablehlo.rng_bit_generator", "algorithm", "rng_algorithm"},
    {"", "precision", "precision_config"},
    {"", "distribution", "rng_distribution"},
    {"", "stride", "window_strides"},
    {"", "pad", "padding"},
    {"", "lhs_dilate", "lhs_dilation"},
    {"", "rhs_dilate", "rhs_dilation"},
    {"", "reverse", "window_reversal"},
};

std::string_view AttributeName(std::string_view operation, std::string_view keyword) {
  for (const Keyword& row : kKeywords) {
    if (row.keyword == keyword && (row.operation.empty() || row.operation == operation)) return row.attribute;
  }
  return keyword;
}

std::string CanonicalName(std::string_view name) {
  if (name == "module") return "builtin.module";
  if (name == "call") return "func.call";
  if (name == "return" || name == "stablehlo.return" || name == "mhlo.return") return "func.return";
  if (name.starts_with("mhlo.")) return fmt::format("stablehlo{}", name.substr(4));
  return std::string(name);
}

struct Argument {
  std::string_view ssa_name;
  ShapePtr shape;
  Attribute attributes = {};
  std::string name;
  ir::Location place;
};

class TextParser {
 public:
  TextParser(std::string_view text, const std::string& file_name, int first_line)
      : in_(text, file_name, first_line), attributes_(in_, module_.sources) {}

  Module Parse() && {
    module_.place = in_.Here();
    while (!in_.AtEnd()) {
      if (in_.Peek() == '#') {
        attributes_.AliasDefinition();
      } else if (in_.Peek() == '{') {
        attributes_.Resources();
      } else {
        module_.operations.push_back(ParseOperation());
      }
    }
    attributes_.Finish();
    return std::move(module_);
  }

 private:
  // A name stands for several values after "%name:3 = ...".
  struct Binding {
    ValueId first;
    int64 count;
  };
  struct ResultName {
    std::string_view name;
    int64 count;
  };

  std::string_view ValueName() {
    in_.Expect('%');
    return in_.Word("a value's name");
  }

  void Bind(std::string_view name, Binding binding, const ir::Location& place) {
    if (!bindings_.emplace(name, binding).second) FailAt(place, "%{} is defined twice", Excerpt(name));
    scope_.push_back(name);
  }

  ValueId NextValue() const { return static_cast<ValueId>(module_.value_shapes.size()); }

  ValueId Use() {
    const ir::Location place = in_.Here();
    const std::string_view name = ValueName();
    const auto found = bindings_.find(name);
    if (found == bindings_.end()) FailAt(place, "%{} is not defined", Excerpt(name));
    const int64 index = in_.PeekAdjacent() == '#' && in_.Accept('#') ? in_.Integer() : 0;
    if (index < 0 || index >= found->second.count) {
      FailAt(place, "%{} has {} results, so none has the number {}", Excerpt(name), found->second.count, index);
    }
    return found->second.first + static_cast<ValueId>(index);
  }

  Argument ParseArgument() {
    Argument argument{.place = in_.Here()};
    argument.ssa_name = ValueName();
    in_.Expect(':');
    argument.shape = attributes_.Type();
    argument.attributes = attributes_.SignatureAttributes();
    attributes_.OptionalLocation(&argument.name);
    return argument;
  }

  std::vector<Argument> ParseArguments() {
    std::vector<Argument> arguments;
    in_.Expect('(');
    in_.ListUntil(')', [&] { arguments.push_back(ParseArgument()); });
    return arguments;
  }

  Region ParseRegion(std::vector<Argument> arguments = {}) {
    const Scanner::Nested nested(in_);
    in_.Expect('{');
    if (in_.Accept('^')) {
      in_.Word("a block's name");
      if (in_.Peek() == '(') arguments = ParseArguments();
      in_.Expect(':');
    }
    const size_t outer_names = scope_.size();
    Region region{.first_argument = NextValue()};
    for (Argument& argument : arguments) {
      Bind(argument.ssa_name, {NextValue(), 1}, argument.place);
      module_.value_shapes.push_back(std::move(argument.shape));
      region.argument_names.push_back(std::move(argument.name));
    }
    while (!in_.Accept('}')) {
      if (in_.Peek() == '^') UnsupportedAt(in_.Here(), "regions with several blocks are not supported");
      region.operations.push_back(ParseOperation());
    }
    for (; scope_.size() > outer_names; scope_.pop_back()) bindings_.erase(scope_.back());
    return region;
  }

  Operation ParseOperation() {
    Operation op{.place = in_.Here()};
    if (++operation_count_ > kMaxInstructions) {
      throw PlacedError(StatusCode::kResourceExhausted, op.place,
                        fmt::format("the program has more than the limit of {} instructions", kMaxInstructions));
    }
    std::vector<ResultName> names;
    int64 named = 0;
    if (in_.Peek() == '%') {
      in_.ListUntil('=', [&] {
        const std::string_view name = ValueName();
        names.push_back({name, in_.Accept(':') ? std::clamp<int64>(in_.Integer(), 0, kMaxProgramBytes) : 1});
        named += names.back().count;
      });
    }
    const bool generic = in_.Peek() == '"';
    op.name = CanonicalName(generic ? in_.RawString() : in_.Word("an operation"));
    const std::vector<ShapePtr> results = generic ? ParseGeneric(op) : ParsePretty(op, named);
    op.source = attributes_.OptionalLocation();

    if (!names.empty() && named != std::ssize(results)) {
      FailAt(op.place, "{}: {} results are named, but its type has {}", Excerpt(op.name), named, results.size());
    }
    op.first_result = NextValue();
    op.result_count = static_cast<int>(results.size());
    ValueId next = op.first_result;
    for (const ResultName& result : names) {
      Bind(result.name, {next, result.count}, op.place);
      next += static_cast<ValueId>(result.count);
    }
    module_.value_shapes.insert(module_.value_shapes.end(), results.begin(), results.end());
    return op;
  }

  void CheckOperandTypes(const Operation& op, const std::vector<ShapePtr>& types) const {
    if (types.size() != op.operands.size()) {
      FailAt(op.place, "{}: it has {} operands, but its type lists {}", Excerpt(op.name), op.operands.size(),
             types.size());
    }
    for (size_t i = 0; i < types.size(); ++i) {
      const Shape& actual = *module_.value_shapes[op.operands[i]];
      if (actual != *types[i]) {
        FailAt(op.place, "{}: operand {} is {}, but is used as {}", Excerpt(op.name), i, ToString(actual),
               ToString(*types[i]));
      }
    }
  }

  // Reads the types after a colon and returns those of the results. Without an arrow, they are the last ones.
  std::vector<ShapePtr> ParseSignature(const Operation& op, int64 result_count) {
    in_.Expect(':');
    std::vector<ShapePtr> types;
    const bool parenthesized = in_.Peek() == '(';
    if (parenthesized) {
      types = attributes_.ResultTypes();
    } else {
      do {
        types.push_back(attributes_.Type());
      } while (in_.Accept(','));
    }
    if (in_.Accept("->")) {
      CheckOperandTypes(op, types);
      return attributes_.ResultTypes();
    }
    if (parenthesized) in_.Expected("'->'");
    if (op.name == "func.return") CheckOperandTypes(op, types);
    if (result_count == 0 && !op.name.starts_with("check.") && op.name != "func.return" &&
        !op.name.starts_with("sdy.")) {
      result_count = op.name == "stablehlo.select" ? 1 : std::ssize(types);  // results need no names
    }
    if (result_count < std::ssize(types)) types.erase(types.begin(), types.end() - result_count);
    return types;
  }

  std::vector<ShapePtr> ParseGeneric(Operation& op) {
    in_.Expect('(');
    in_.ListUntil(')', [&] { op.operands.push_back(Use()); });
    if (in_.Accept('<')) {
      attributes_.Dictionary(op.attributes);
      in_.Expect('>');
    }
    if (in_.Accept('(')) in_.ListUntil(')', [&] { op.regions.push_back(ParseRegion()); });
    if (in_.Peek() == '{') attributes_.Dictionary(op.attributes);
    return ParseSignature(op, 0);
  }

  std::vector<ShapePtr> ParsePretty(Operation& op, int64 result_count) {
    if (op.name == "builtin.module" || op.name == "func.func") {
      ParseSymbol(op);
      return {};
    }
    if (op.name == "sdy.mesh") {
      ParseMesh(op);
      return {};
    }
    if (op.name == "func.return" && in_.Peek() != '%') return {};
    if (op.name == "stablehlo.optimization_barrier" && in_.Accept("()")) return {};
    if (op.name == "stablehlo.while") return ParseWhile(op);
    if (op.name == "stablehlo.reduce") return ParseReduce(op);
    try {
      RequireKnownOperation(op.name);  // its syntax could be anything
    } catch (const Error& error) {
      RethrowAt(error, op.place, op.name);
    }
    // All other forms are operands and attributes, with commas and parentheses to taste, then the types.
    while (in_.Peek() != ':') {
      if (in_.PeekWord().starts_with("dense")) return ParseTrailingValue(op);
      ParseClause(op);
    }
    return ParseSignature(op, result_count);
  }

  // A constant's value has its own type, and ends the operation.
  std::vector<ShapePtr> ParseTrailingValue(Operation& op) {
    op.attributes.Set("value", attributes_.Value(/*typed=*/true));
    const ShapePtr shape = op.attributes.items.back().shape;
    if (!shape) FailAt(op.place, "{}: expected dense<...>", op.name);
    if (!op.name.starts_with("check.")) return {shape};
    if (in_.Peek() == '{') attributes_.Dictionary(op.attributes);
    if (in_.Accept(',')) ParseKeyword(op);
    return {};
  }

  void ParseClause(Operation& op) {
    const char next = in_.Peek();
    switch (next) {
      case ',':
      case '(':
      case ')': in_.Accept(next); return;
      case '%': return op.operands.push_back(Use());
      case '{': return attributes_.Dictionary(op.attributes);
      case '@':
        return op.attributes.Set(op.name == "func.call" ? "callee" : "call_target_name", attributes_.Value(false));
      case '"': return op.attributes.Set("name", attributes_.Value(/*typed=*/false));
      case '<':
        if (in_.PeekAdjacent(1) != '{') {
          in_.SkipBrackets();  // a sharding
          return;
        }
        in_.Expect('<');
        attributes_.Dictionary(op.attributes);
        return in_.Expect('>');
      case '[': return op.name == "stablehlo.slice" ? ParseRanges(op) : ParseTupleIndex(op);
      default: return ParseKeyword(op);
    }
  }

  void ParseKeyword(Operation& op) {
    Attribute& attributes = op.attributes;
    const std::string_view keyword = in_.Word("an operand, an attribute or ':'");
    if (op.name == "stablehlo.compare" && in_.Peek() != '=') {
      return attributes.Set(op.operands.empty() ? "comparison_direction" : "compare_type",
                            Attribute::String(std::string(keyword)));
    }
    in_.Expect('=');
    if (keyword == "dim_numbers") {
      attributes.Set("dimension_numbers", attributes_.ConvolutionDimensions());
    } else if (keyword == "window") {
      Attribute window = Attribute::Dictionary();
      attributes_.Dictionary(window);
      for (const Attribute& item : window.items) attributes.Set(AttributeName(op.name, item.name), item);
    } else if (keyword == "batching_dims" || keyword == "contracting_dims") {
      const std::string_view role = keyword.substr(0, keyword.find('_'));
      if (attributes.items.empty() || attributes.items.back().name != "dot_dimension_numbers" ||
          attributes.items.back().kind != Attribute::Kind::kDictionary) {
        attributes.Set("dot_dimension_numbers", Attribute::Dictionary());
      }
      attributes.items.back().Set(fmt::format("lhs_{}_dimensions", role), attributes_.Value(/*typed=*/false));
      in_.Expect('x');
      attributes.items.back().Set(fmt::format("rhs_{}_dimensions", role), attributes_.Value(/*typed=*/false));
    } else if (keyword == "algorithm" && in_.Accept('<')) {
      Attribute fields = Attribute::Dictionary();
      attributes_.Entries('>', fields);
      attributes.Set(keyword, std::move(fields));
    } else if (keyword == "format") {
      in_.Expect('e');
      attributes.Set("exponent_bits", Attribute::Integer(in_.Integer()));
      in_.Expect('m');
      attributes.Set("mantissa_bits", Attribute::Integer(in_.Integer()));
    } else {
      attributes.Set(AttributeName(op.name, keyword), attributes_.Value(/*typed=*/false));
    }
  }

  void ParseTupleIndex(Operation& op) {
    in_.Expect('[');
    op.attributes.Set("index", Attribute::Integer(in_.Integer()));
    in_.Expect(']');
  }

  void ParseRanges(Operation& op) {
    Dims starts;
    Dims limits;
    Dims strides;
    in_.Expect('[');
    in_.ListUntil(']', [&] {
      starts.push_back(in_.Integer());
      in_.Expect(':');
      limits.push_back(in_.Integer());
      strides.push_back(in_.Accept(':') ? in_.Integer() : 1);
    });
    op.attributes.Set("start_indices", Attribute::List(starts));
    op.attributes.Set("limit_indices", Attribute::List(limits));
    op.attributes.Set("strides", Attribute::List(strides));
  }

  // A module or a function.
  void ParseSymbol(Operation& op) {
    const bool is_function = op.name == "func.func";
    if (is_function && in_.Peek() != '@') {
      op.attributes.Set("sym_visibility", Attribute::String(std::string(in_.Word("a function's name"))));
    }
    if (is_function || in_.Peek() == '@') op.attributes.Set("sym_name", Attribute::String(attributes_.Symbol()));
    std::vector<Argument> arguments;
    if (is_function) {
      arguments = ParseArguments();
      std::vector<ShapePtr> results;
      Attribute of_arguments{.kind = Attribute::Kind::kList};
      Attribute of_results = of_arguments;
      for (Argument& argument : arguments) of_arguments.items.push_back(std::move(argument.attributes));
      if (in_.Accept("->")) results = attributes_.ResultTypes(&of_results.items);
      op.attributes.Set("arg_attrs", std::move(of_arguments));
      op.attributes.Set("res_attrs", std::move(of_results));
      op.attributes.Set("function_type", AttributeParser::FunctionType(results));
    }
    if (in_.AcceptWord("attributes")) attributes_.Dictionary(op.attributes);
    op.regions.push_back(ParseRegion(std::move(arguments)));
  }

  void ParseMesh(Operation& op) {
    attributes_.Symbol();
    in_.Expect('=');
    in_.SkipBrackets();
    if (in_.Peek() == '{') attributes_.Dictionary(op.attributes);
  }

  std::vector<ShapePtr> ParseWhile(Operation& op) {
    std::vector<Argument> arguments;
    in_.Expect('(');
    in_.ListUntil(')', [&] {
      Argument argument{.place = in_.Here()};
      argument.ssa_name = ValueName();
      in_.Expect('=');
      op.operands.push_back(Use());
      argument.shape = module_.value_shapes[op.operands.back()];
      arguments.push_back(std::move(argument));
    });
    std::vector<ShapePtr> types;
    if (!arguments.empty()) types = ParseSignature(op, 0);
    CheckOperandTypes(op, types);
    if (in_.AcceptWord("attributes")) attributes_.Dictionary(op.attributes);
    for (const std::string_view keyword : {"cond", "do"}) {
      in_.ExpectWord(keyword);
      op.regions.push_back(ParseRegion(arguments));
    }
    return types;
  }

  std::vector<ShapePtr> ParseReduce(Operation& op) {
    std::vector<ValueId> inits;
    do {
      in_.Expect('(');
      op.operands.push_back(Use());
      in_.ExpectWord("init");
      in_.Expect(':');
      inits.push_back(Use());
      in_.Expect(')');
    } while (in_.Accept(','));
    op.operands.insert(op.operands.end(), inits.begin(), inits.end());
    const std::string_view combiner = in_.AcceptWord("applies") ? in_.Word("an operation") : "";
    in_.ExpectWord("across");
    ParseKeyword(op);
    if (in_.Peek() == '{') attributes_.Dictionary(op.attributes);
    std::vector<ShapePtr> results = ParseSignature(op, std::ssize(inits));
    if (!combiner.empty()) {
      op.regions.push_back(BinaryRegion(CanonicalName(combiner), inits[0], op.place));
      return results;
    }
    // The text pairs each accumulator with its element, while the region takes all accumulators first.
    in_.ExpectWord("reducer");
    std::vector<Argument> accumulators;
    std::vector<Argument> elements;
    for (size_t i = 0; i < inits.size(); ++i) {
      in_.Expect('(');
      accumulators.push_back(ParseArgument());
      in_.Expect(',');
      elements.push_back(ParseArgument());
      in_.Expect(')');
    }
    op.regions.push_back(ParseRegion(Joined(std::move(accumulators), elements)));
    return results;
  }

  Region BinaryRegion(std::string name, ValueId init, const ir::Location& place) {
    const ValueId first = NextValue();
    const ShapePtr shape = module_.value_shapes[init];
    module_.value_shapes.insert(module_.value_shapes.end(), 3, shape);
    Region region{.first_argument = first, .argument_names = {"", ""}};
    region.operations.push_back({.name = std::move(name),
                                 .operands = {first, first + 1},
                                 .first_result = first + 2,
                                 .result_count = 1,
                                 .place = place});
    region.operations.push_back({.name = "func.return", .operands = {first + 2}, .place = place});
    return region;
  }

  Module module_;
  Scanner in_;
  AttributeParser attributes_;
  std::unordered_map<std::string_view, Binding, NameHash> bindings_;
  std::vector<std::string_view> scope_;  // the bound names, innermost last
  int64 operation_count_ = 0;
};

}  // namespace

Module ParseText(std::string_view text, const std::string& file_name, int first_line) {
  return TextParser(text, file_name, first_line).Parse();
}

}  // namespace ingot::formats::mlir
