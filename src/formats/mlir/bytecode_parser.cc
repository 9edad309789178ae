#include "formats/mlir/bytecode_parser.h"

#include <algorithm>
#include <utility>

#include "base/limits.h"
#include "formats/mlir/bytecode_entries.h"
#include "formats/mlir/bytecode_properties.h"
#include "formats/mlir/operations.h"
#include "formats/scanner.h"

namespace ingot::formats::mlir {
namespace {

// What follows an operation's name and location.
enum Parts : std::uint8_t {
  kHasAttributes = 1,
  kHasResults = 2,
  kHasOperands = 4,
  kHasSuccessors = 8,
  kHasRegions = 16,
  kHasUseOrders = 32,
  kHasProperties = 64,
};

// The name that the text has: "vhlo.add_v1" is "stablehlo.add".
std::string PlainName(std::string_view dialect, std::string_view name) {
  if (dialect == "sdy" && name == "return") return "func.return";
  if (dialect != "vhlo") return fmt::format("{}.{}", Excerpt(dialect), Excerpt(name));
  name = name.substr(0, name.rfind("_v"));
  return fmt::format("{}.{}", name == "func" || name == "call" || name == "return" ? "func" : "stablehlo",
                     Excerpt(name));
}

// VHLO spells out the fields that StableHLO gathers into a structure.
std::string_view StructureName(std::string_view operation) {
  if (operation == "stablehlo.dot_general") return "dot_dimension_numbers";
  if (operation == "stablehlo.scatter") return "scatter_dimension_numbers";
  const bool has_one = (operation.ends_with("gather") && operation != "stablehlo.all_gather") ||
                       operation.ends_with("convolution") || operation.ends_with("_conv");
  return has_one ? "dimension_numbers" : "";
}

class BytecodeParser {
 public:
  BytecodeParser(std::string_view bytes, const ir::Location& place)
      : file_(bytes), module_{.place = place}, entries_(file_, std::ssize(bytes), module_.sources) {}

  Module Run() {
    ByteReader in = file_.operations;
    Scope scope;
    size_t next = 0;
    module_.operations = Block(in, scope, next, 0).operations;
    return std::move(module_);
  }

 private:
  // The file numbers values anew in each isolated region. This maps its numbers to the module's, or to -1 until then.
  using Scope = std::vector<ValueId>;

  ValueId AddValue(ShapePtr shape) {
    module_.value_shapes.push_back(std::move(shape));
    return static_cast<ValueId>(module_.value_shapes.size()) - 1;
  }

  // Shardy's values have MLIR's own tensor types, which are not decoded: a cast to VHLO's tells them if they are used.
  ValueId AddValue(const BytecodeFile::Entry& type, bool is_shardy) {
    return AddValue(is_shardy ? untyped_ : entries_.Type(type));
  }

  static void Define(const ByteReader& in, Scope& scope, size_t& next, ValueId value) {
    if (next >= scope.size()) in.Damaged("a region has more values than it declares");
    scope[next++] = value;
  }

  static void SkipUseOrders(ByteReader& in, size_t values) {
    for (uint64 left = values > 1 ? in.Count() : 1; left > 0; --left) {
      if (values > 1) in.Number();
      for (uint64 uses = in.Flagged().first; uses > 0; --uses) in.Number();
    }
  }

  Region Block(ByteReader& in, Scope& scope, size_t& next, int depth, bool is_shardy = false) {
    Region region{static_cast<ValueId>(module_.value_shapes.size())};
    const auto [operations, has_arguments] = in.Flagged();
    for (uint64 left = has_arguments ? in.Count() : 0; left > 0; --left) {
      const auto [type, has_location] = file_.version >= 4 ? in.Flagged() : std::pair(in.Number(), true);
      Define(in, scope, next, AddValue(in.Of(file_.types, type), is_shardy));
      region.argument_names.push_back(has_location ? entries_.Name(in.Of(file_.attributes)) : "");
    }
    if (has_arguments && file_.version >= 3 && in.Byte() != 0) SkipUseOrders(in, region.argument_names.size());
    for (uint64 left = in.Counted(operations); left > 0; --left) AddOperation(in, scope, next, depth, region);
    return region;
  }

  void AddRegions(ByteReader& outer, Scope& outer_scope, int depth, Operation& op) {
    if (depth >= kMaxNesting) TooLarge("regions are nested deeper than the limit of {}", kMaxNesting);
    const auto [count, is_isolated] = outer.Flagged();
    const bool has_section = is_isolated && file_.version >= 2;
    ByteReader section = has_section ? outer.Section().second : ByteReader();
    ByteReader& in = has_section ? section : outer;
    Scope fresh;
    Scope& scope = is_isolated ? fresh : outer_scope;
    for (uint64 left = in.Counted(count); left > 0; --left) {
      const uint64 blocks = in.Number();
      if (blocks == 0) continue;
      if (blocks > 1) Unsupported("regions of several blocks are not supported");
      const size_t first = scope.size();
      scope.resize(first + in.Count(), -1);
      size_t next = first;
      op.regions.push_back(Block(in, scope, next, depth + 1, op.name.starts_with("sdy.")));
      if (next != scope.size()) in.Damaged("a region has fewer values than it declares");
      scope.resize(first);
    }
  }

  void AddProperties(ByteReader in, std::string_view versioned_name, Operation& op) {
    const auto* const found =
        std::ranges::find(kPropertyNames, versioned_name, [](const auto& row) { return row.first; });
    if (found == std::end(kPropertyNames)) {
      // Any other operation is refused by name later.
      if (IsConvertible(op.name))
        Unsupported("the version '{}' of this operation is not supported", Excerpt(versioned_name));
      return;
    }
    for (std::string_view names = found->second; !names.empty();) {
      const std::string_view name = names.substr(0, names.find(' '));
      names.remove_prefix(std::min(names.size(), name.size() + 1));
      op.attributes.Set(name, entries_.Value(in.Of(file_.attributes)));
    }
  }

  void AddOperation(ByteReader& in, Scope& scope, size_t& next, int depth, Region& region) {
    const auto& [dialect, versioned_name] = in.Of(file_.operation_names);
    const unsigned parts = in.Byte();
    Operation op{.name = PlainName(dialect, versioned_name),
                 .place = module_.place,
                 .source = entries_.Source(in.Of(file_.attributes))};
    try {
      if ((parts & kHasAttributes) != 0) op.attributes = entries_.Value(in.Of(file_.attributes));
      if (op.attributes.kind != Attribute::Kind::kDictionary)
        in.Damaged("an operation's attributes are not a dictionary");
      if ((parts & kHasProperties) != 0) {
        const ByteReader& properties = in.Of(file_.properties);
        if (dialect == "vhlo" || dialect == "sdy") AddProperties(properties, versioned_name, op);
      }
      if (const std::string_view name = StructureName(op.name); !name.empty()) {
        for (const Attribute& item : op.attributes.items) item.was_found = true;  // here or in the copy
        op.attributes.Set(name, Attribute(op.attributes));
      }
      std::erase_if(op.attributes.items,
                    [](const Attribute& item) { return item.name == "sym_visibility" && item.text.empty(); });

      std::vector<const BytecodeFile::Entry*> types((parts & kHasResults) != 0 ? in.Count() : 0);
      for (const BytecodeFile::Entry*& type : types) type = &in.Of(file_.types);
      for (uint64 left = (parts & kHasOperands) != 0 ? in.Count() : 0; left > 0; --left) {
        if (op.operands.emplace_back(in.Of(scope)) < 0) in.Damaged("a value is used before it is defined");
      }
      if ((parts & kHasSuccessors) != 0) Unsupported("branches between blocks are not supported");
      if ((parts & kHasUseOrders) != 0) SkipUseOrders(in, types.size());
      if ((parts & kHasRegions) != 0) AddRegions(in, scope, depth, op);
      if (op.name == "func.func" && std::ranges::any_of(scope, [](ValueId id) { return id >= 0; })) {
        in.Damaged("a value is defined outside the functions");
      }

      if (op.name == "builtin.unrealized_conversion_cast" && types.size() == 1 && op.operands.size() == 1) {
        ShapePtr& shape = module_.value_shapes[op.operands[0]];
        if (shape == untyped_ && types[0]->dialect == "vhlo") shape = entries_.Type(*types[0]);
        return Define(in, scope, next, op.operands[0]);
      }

      op.first_result = static_cast<ValueId>(module_.value_shapes.size());
      op.result_count = static_cast<int>(types.size());
      for (const BytecodeFile::Entry* type : types) Define(in, scope, next, AddValue(*type, dialect == "sdy"));
    } catch (const Error& error) {
      RethrowAt(error, op.place, op.name, op.source >= 0 ? module_.sources[op.source] : ir::Location{});
    }
    region.operations.push_back(std::move(op));
  }

  const BytecodeFile file_;
  Module module_;
  BytecodeEntries entries_;
  const ShapePtr untyped_ = Declared({});
};

}  // namespace

bool IsBytecode(std::string_view bytes) { return bytes.starts_with(kBytecodeMagic); }

Module ParseBytecode(std::string_view bytes, const std::string& file_name) {
  const ir::Location place{std::make_shared<const std::string>(file_name)};
  try {
    return BytecodeParser(bytes, place).Run();
  } catch (const Error& error) {
    RethrowAt(error, place);
  }
}

}  // namespace ingot::formats::mlir
