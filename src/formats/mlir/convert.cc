#include "formats/mlir/convert.h"

#include <deque>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include "base/limits.h"
#include "formats/mlir/open_sizes.h"
#include "formats/mlir/operations.h"
#include "formats/mlir/quantized.h"
#include "formats/scanner.h"
#include "ir/sharding.h"
#include "ops/compositions.h"

namespace ingot::formats::mlir {
namespace {

using ir::Op;
using ir::Value;
using ir::Values;

bool IsConstant(const Operation& op) { return op.name.ends_with(".constant"); }
bool IsPublic(const Operation& function) {
  return function.attributes.StringOr("sym_visibility", "public") == "public";
}

class Converter {
 public:
  explicit Converter(const Module& module, CustomCalls calls = CustomCalls::kRefuse)
      : module_(module), calls_(calls), values_(module.value_shapes.size()), constants_(module.value_shapes.size()) {
    has_open_sizes_ =
        std::ranges::any_of(module.value_shapes, [](const ShapePtr& shape) { return HasOpenSizes(*shape); });
    FindFunctions(module.operations);
    if (functions_.empty()) FailAt(module.place, "the program has no function");
  }

  const std::vector<const Operation*>& functions() const { return functions_; }

  const Devices& devices() const { return devices_; }

  const Operation* Find(const std::string& name) const {
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? nullptr : found->second;
  }

  // With open sizes, a function is converted for each set of shapes and of constants that it is given.
  ir::GraphPtr ConvertFunction(const Operation& function, bool opaque, std::vector<Shape> shapes = {},
                               std::vector<const Attribute*> constants = {}) {
    std::string instance;
    for (const Shape& shape : shapes) instance += ToString(shape);
    for (const Attribute* constant : constants)
      instance += constant != nullptr ? ListToString(constant->AsIntegers()) : "-";
    const auto [entry, is_new] = graphs_.try_emplace({&function, opaque, instance});
    try {
      const std::string name = function.attributes.StringOr("sym_name");
      if (!entry->second && !converting_.insert(&function).second)
        Unsupported("@{} calls itself, and recursion is not supported", Excerpt(name));
      if (!is_new) return entry->second;
      if (function.regions.size() != 1) Fail("@{} has no body", Excerpt(name));
      entry->second = ConvertRegion(function.regions[0], {.name = name,
                                                          .location = function.place,
                                                          .opaque = opaque,
                                                          .arguments = std::move(shapes),
                                                          .constants = std::move(constants)});
      converting_.erase(&function);
      CheckReturnType(function);
      return entry->second;
    } catch (const Error& error) {
      RethrowAt(error, function.place);
    }
  }

 private:
  // MLIR's regions may use the values around them, and the graph's may not. Constants are made again inside; other
  // values become further parameters.
  struct RegionPlan {
    std::string name;
    ir::Location location;  // for its parameters
    bool opaque = false;
    std::vector<ValueId> captures = {};
    bool returns_captures = false;                 // as a loop's body must
    std::vector<Shape> arguments = {};             // if the region does not declare them
    std::vector<const Attribute*> constants = {};  // for those that are known
  };

  void FindFunctions(const std::vector<Operation>& operations) {
    for (const Operation& op : operations) {
      try {
        if (op.result_count != 0) Fail("expected a function here");
        if (op.name == "builtin.module") {
          devices_.ReadCounts(op);
          for (const Region& region : op.regions) {
            if (!region.argument_names.empty()) Fail("expected a module without arguments");
            FindFunctions(region.operations);
          }
        } else if (op.name == "func.func") {
          const std::string& name = op.attributes.At("sym_name").AsString();
          if (!by_name_.emplace(name, &op).second) Fail("@{} is defined twice", Excerpt(name));
          functions_.push_back(&op);
        } else if (op.name == "sdy.mesh") {
          devices_.AddMesh(op);
        } else {
          Fail("expected a function here");
        }
      } catch (const Error& error) {
        RethrowAt(error, op.place, op.name);
      }
    }
  }

  void CheckReturnType(const Operation& function) const {
    const Attribute& type = function.attributes.At("function_type");
    if (type.kind != Attribute::Kind::kFunctionType) Fail("the attribute 'function_type' must be a function's type");
    const Operation& last = function.regions[0].operations.back();
    std::vector<Shape> shapes;
    for (const ValueId id : last.operands) shapes.push_back(*module_.value_shapes[id]);
    const Shape returned = ShapeUtil::MakeTupleShape(shapes);
    if (returned != *type.shape) {
      FailAt(last.place, "return: it gives {}, but the function is declared to return {}", ToString(returned),
             ToString(*type.shape));
    }
  }

  // `call` is null if the callee's shapes are not its operands'.
  ir::GraphPtr Callee(const Attribute& symbol, bool opaque, const Site* call = nullptr) {
    const Operation* function = Find(symbol.AsString());
    if (function == nullptr) Fail("there is no function @{}", Excerpt(symbol.text));
    if (!has_open_sizes_ || call == nullptr) return ConvertFunction(*function, opaque);
    std::vector<const Attribute*> constants;
    for (const ValueId id : call->op.operands) {
      const Shape& shape = *module_.value_shapes[id];
      constants.push_back(shape.rank() == 0 && IsInteger(shape.element_type()) ? constants_[id] : nullptr);
    }
    return ConvertFunction(*function, opaque, ir::ShapesOf(call->operands), std::move(constants));
  }

  void CollectCaptures(const Region& region, ValueId first_inside, std::vector<ValueId>& captures) const {
    for (const Operation& op : region.operations) {
      for (const ValueId id : op.operands) {
        if (id < first_inside && constants_[id] == nullptr) captures.push_back(id);
      }
      for (const Region& inner : op.regions) CollectCaptures(inner, first_inside, captures);
    }
  }

  std::vector<ValueId> Captures(std::span<const Region> regions) const {
    std::vector<ValueId> captures;
    for (const Region& region : regions) CollectCaptures(region, region.first_argument, captures);
    std::ranges::sort(captures);
    captures.erase(std::unique(captures.begin(), captures.end()), captures.end());
    return captures;
  }

  Value Constant(ir::Builder& b, ValueId id, bool opaque) {
    Value value = ConstantFrom(b, *constants_[id]);
    if (const PrimitiveType type = module_.value_shapes[id]->element_type(); type != value->type())
      value = b.Bitcast(value, type);
    return opaque ? b.Unary(Op::kBarrier, value) : value;
  }

  Values Lookup(ir::Builder& b, const std::vector<ValueId>& ids, bool opaque) {
    Values values;
    values.reserve(ids.size());
    for (const ValueId id : ids) {
      Require(constants_[id] != nullptr || values_[id] != nullptr, "a value is used before it is converted");
      values.push_back(constants_[id] != nullptr && id < first_inside_ ? Constant(b, id, opaque) : values_[id]);
    }
    return values;
  }

  ir::GraphPtr ConvertRegion(const Region& region, const RegionPlan& plan) {
    if (++depth_ > kMaxNesting) TooLarge("calls and regions are nested deeper than the limit of {}", kMaxNesting);
    if (region.operations.empty() || region.operations.back().name != "func.return") {
      Fail("a function or a region must end with a return");
    }
    const ValueId outer_first = std::exchange(first_inside_, region.first_argument);
    ir::Builder b(plan.name);
    b.set_location(plan.location);
    ValueId id = region.first_argument;
    if (!plan.arguments.empty() && plan.arguments.size() != region.argument_names.size())
      Fail("it takes {} arguments, but is given {}", region.argument_names.size(), plan.arguments.size());
    for (const std::string& name : region.argument_names) {
      const size_t number = id - region.first_argument;
      values_[id] = b.Parameter(plan.arguments.empty() ? *module_.value_shapes[id] : plan.arguments[number], name);
      constants_[id] = plan.constants.empty() ? nullptr : plan.constants[number];
      if (constants_[id] != nullptr) values_[id] = Constant(b, id, false);
      ++id;
    }
    Values outer_values;
    for (const ValueId capture : plan.captures)
      outer_values.push_back(std::exchange(values_[capture], b.Parameter(values_[capture]->shape)));
    for (const Operation& op : std::span(region.operations).first(region.operations.size() - 1)) {
      ConvertAndRecord(b, op, plan.opaque);
    }
    std::vector<ValueId> results = region.operations.back().operands;
    if (plan.returns_captures) results = Joined(std::move(results), plan.captures);
    ir::GraphPtr graph = b.Finish(b.Pack(Lookup(b, results, plan.opaque)));
    for (size_t i = 0; i < outer_values.size(); ++i) values_[plan.captures[i]] = outer_values[i];
    first_inside_ = outer_first;
    --depth_;
    return graph;
  }

  void ConvertAndRecord(ir::Builder& b, const Operation& op, bool opaque) {
    const ir::Location source = op.source >= 0 ? module_.sources[op.source] : ir::Location{};
    b.set_location(source.file ? source : ir::Location{op.place.file, op.place.line, op.place.column, true});
    try {
      const Values results = Convert(b, op, opaque);
      RefuseUnreadAttributes(op);
      if (std::ssize(results) != op.result_count) {
        Fail("it has {} results, but is declared with {}", results.size(), op.result_count);
      }
      for (int i = 0; i < op.result_count; ++i) {
        const Shape& declared = *module_.value_shapes[op.first_result + i];
        const bool is_untyped = op.name.starts_with("sdy.") && declared == Shape();
        if (!Fits(results[i]->shape, declared) && !is_untyped) {
          Fail("result {} is declared as {}, but its operands give {}", i, ToString(declared),
               ToString(results[i]->shape));
        }
        values_[op.first_result + i] = results[i];
        if (has_open_sizes_ && !IsConstant(op)) NoteIfKnown(b, op.first_result + i);
      }
      if (IsConstant(op)) constants_[op.first_result] = &op.attributes.At("value");
    } catch (const Error& error) {
      RethrowAt(error, op.place, op.name, source);
    }
  }

  void NoteIfKnown(ir::Builder& b, ValueId id) {
    std::optional<Attribute> known = module_.value_shapes[id]->quantization || HasOpenSizes(*module_.value_shapes[id])
                                         ? std::nullopt
                                         : AsShapeConstant(values_[id]);
    constants_[id] = known ? &computed_.emplace_back(*std::move(known)) : nullptr;
    if (constants_[id] != nullptr) values_[id] = ConstantFrom(b, *constants_[id]);
  }

  Values Convert(ir::Builder& b, const Operation& op, bool opaque) {
    Site site{b,
              op,
              op.attributes,
              Lookup(b, op.operands, opaque),
              {},
              {},
              std::span(module_.value_shapes).subspan(op.first_result, op.result_count),
              devices_,
              calls_};
    if (op.name == "stablehlo.while") return ConvertWithCaptures(site, Op::kWhile, {}, opaque);
    if (op.name == "stablehlo.if" || op.name == "stablehlo.case") {
      if (op.operands.size() != 1) Fail("it has {} operands, expected 1", op.operands.size());
      return ConvertBranches(site, opaque);
    }
    if (op.name == "stablehlo.map") return ConvertWithCaptures(site, Op::kMap, int64{std::ssize(op.operands)}, false);
    if (op.name == "sdy.manual_computation") return ConvertPerDevice(site, opaque);
    if (op.name == "func.call") return ConvertCall(site, op.attributes.At("callee"), opaque);
    if (op.name == "func.return") Fail("it must be the last operation of its region");

    for (const ValueId id : op.operands) site.constants.push_back(constants_[id]);
    if (op.name == "stablehlo.composite") return ConvertComposite(site, opaque);
    RequireKnownOperation(op.name);
    std::vector<ShapePtr> shapes;
    if (op.name == "stablehlo.custom_call")
      site.results = shapes = TakeShapeOperands(op, site.results, site.operands, site.constants);
    if (!op.regions.empty() && !Captures(op.regions).empty()) {
      Unsupported("its region uses a value from outside that is not a constant, which is not supported");
    }
    for (const Region& region : op.regions)
      site.regions.push_back(ConvertRegion(region, {.name = "combiner", .location = b.location()}));
    if (const Attribute* called = op.attributes.Find("called_computations");
        called && op.name.ends_with("custom_call")) {
      for (const Attribute& symbol : called->items) site.regions.push_back(Callee(symbol, /*opaque=*/false));
    }
    const auto is_quantized = [&](int64 id) { return module_.value_shapes[id]->quantization.has_value(); };
    Values results = std::ranges::any_of(op.operands, is_quantized) ||
                             std::ranges::any_of(Sequence(op.result_count, op.first_result), is_quantized)
                         ? ConvertQuantized(site, module_.value_shapes)
                         : ConvertOperation(op.name, site);
    if (opaque && IsConstant(op)) results[0] = b.Unary(Op::kBarrier, results[0]);
    return results;
  }

  // Splits an op's value into the results that the text declares, of which the op may have more.
  static Values Results(const Site& site, Value value, int64 count) {
    if (count != 1 && (!value->shape.is_tuple() || std::ssize(value->shape.tuple_shapes()) != count)) {
      Fail("it gives {}, but is declared with {} results", ToString(value->shape), site.op.result_count);
    }
    Values results = site.b.Unpack(value, count);
    results.resize(site.op.result_count);
    return results;
  }

  Values ConvertCall(Site& site, const Attribute& symbol, bool opaque) {
    return Results(site, site.b.Emit(Op::kCall, site.operands, {}, {Callee(symbol, opaque, &site)}),
                   site.op.result_count);
  }

  // CHLO's operations are exported with a decomposition that is slower and less accurate than the op itself.
  Values ConvertComposite(Site& site, bool opaque) {
    const std::string& name = site.attributes.At("name").AsString();
    if (!name.starts_with("chlo.") || !IsConvertible(name) || !site.op.regions.empty()) {
      return ConvertCall(site, site.attributes.At("decomposition"), opaque);
    }
    const Attribute* own = site.attributes.Find("composite_attributes");
    Site native{site.b,       site.op, own != nullptr ? *own : site.attributes, site.operands, site.constants, {},
                site.results, devices_};
    return ConvertOperation(name, native);
  }

  Values ConvertPerDevice(Site& site, bool opaque) {
    const Operation& op = site.op;
    ir::PerDeviceSpec spec = devices_.PerDevice(op);
    const size_t count = op.operands.size();
    if (op.regions.size() != 1 || op.regions[0].argument_names.size() != count || spec.operands.size() != count ||
        !Captures(op.regions).empty()) {
      Fail("expected a closed region, with an argument and a sharding for each of the {} operands", count);
    }
    RegionPlan plan{.name = "per_device", .location = site.b.location(), .opaque = opaque};
    for (size_t i = 0; i < count; ++i) {
      Dims dims = site.operands[i]->dims();
      spec.operands[i].splits.resize(dims.size());  // a token has no dimensions in MLIR
      for (size_t d = 0; d < dims.size(); ++d) dims[d] /= ir::PieceCount(spec.operands[i].splits[d]);
      plan.arguments.push_back(ArrayShape(site.operands[i]->type(), dims));
    }
    const ir::GraphPtr body = ConvertRegion(op.regions[0], plan);
    const Values results = body->results();
    for (size_t i = 0; i < std::min(results.size(), spec.results.size()); ++i)
      spec.results[i].splits.resize(results[i]->rank());
    const Value value = devices_.partitions() == 1
                            ? site.b.Emit(Op::kCall, site.operands, {}, {body})
                            : site.b.Emit(Op::kPerDevice, site.operands, std::move(spec), {body});
    return Results(site, value, op.result_count);
  }

  Values ConvertBranches(Site& site, bool opaque) {
    std::vector<ops::Branch> branches;
    for (const Region& region : site.op.regions) {
      if (!region.argument_names.empty())
        Fail("a branch has {} arguments, expected none", region.argument_names.size());
      const RegionPlan plan{"branch", site.b.location(), opaque, Captures({&region, 1})};
      branches.push_back({ConvertRegion(region, plan), Lookup(site.b, plan.captures, opaque)});
    }
    return Results(site, ops::Switch(site.b, site.operands[0], branches), site.op.result_count);
  }

  Values ConvertWithCaptures(Site& site, Op op, ir::Attributes attributes, bool opaque) {
    RegionPlan plan{
        .name = "function", .location = site.b.location(), .opaque = opaque, .captures = Captures(site.op.regions)};
    if (has_open_sizes_ && op == Op::kWhile) plan.arguments = ir::ShapesOf(site.operands);
    for (const Region& region : site.op.regions) {
      if (op == Op::kWhile) {
        plan.returns_captures = !site.regions.empty();
        plan.name = plan.returns_captures ? "body" : "condition";
      }
      site.regions.push_back(ConvertRegion(region, plan));
    }
    const Values operands = Joined(site.operands, Lookup(site.b, plan.captures, opaque));
    const int64 count = site.op.result_count + (op == Op::kWhile ? std::ssize(plan.captures) : 0);
    return Results(site, site.b.Emit(op, operands, std::move(attributes), site.regions), count);
  }

  const Module& module_;
  CustomCalls calls_;
  Devices devices_;
  std::vector<const Operation*> functions_;
  std::unordered_map<std::string, const Operation*> by_name_;
  std::map<std::tuple<const Operation*, bool, std::string>, ir::GraphPtr> graphs_;
  std::set<const Operation*> converting_;
  bool has_open_sizes_ = false;
  std::deque<Attribute> computed_;
  Values values_;                            // by ValueId
  std::vector<const Attribute*> constants_;  // likewise
  ValueId first_inside_ = 0;                 // of the region being converted
  int depth_ = 0;
};

// Of one of a function's arguments or results, or null.
const Attribute* AttributesAt(const Operation& function, std::string_view list, size_t index) {
  const Attribute* all = function.attributes.Find(list);
  return all != nullptr && index < all->items.size() ? &all->items[index] : nullptr;
}

void NoteLayout(DeviceProgram& program, const Attribute* attributes, Value array) {
  const std::string layout = attributes != nullptr ? attributes->StringOr("mhlo.layout_mode", "default") : "default";
  if (layout == "default" || layout == "auto" || array->shape.is_tuple()) return;
  const std::string row_major = ListToString(array->shape.layout().minor_to_major);
  if (layout != "{" + row_major.substr(1, row_major.size() - 2) + "}")
    program.unusual_layout = fmt::format("{} for {}", Excerpt(layout), ToString(array->shape));
}

DeviceProgram WithSignature(ir::GraphPtr graph, const Operation& function, const Devices& devices) {
  DeviceProgram program{std::move(graph), devices.replicas(), devices.partitions()};
  const Values& parameters = program.graph->parameters();
  int64 arrays = 0;
  for (int64 i = 0; i < std::ssize(parameters); arrays += std::ssize(Leaves(parameters[i++]->shape))) {
    const Attribute* attributes = AttributesAt(function, "arg_attrs", i);
    if (program.partitions > 1)
      program.parameters.push_back(devices.DeclaredSharding(attributes, parameters[i]->shape));
    if (attributes == nullptr) continue;
    NoteLayout(program, attributes, parameters[i]);
    const int64 result = attributes->IntegerOr("tf.aliasing_output", -1);
    const bool is_donated = result >= 0 || attributes->IntegerOr("jax.buffer_donor", 0) != 0;
    if (is_donated && !parameters[i]->shape.is_tuple()) program.donations.push_back({arrays, result});
  }
  const Values results = program.graph->results();
  for (size_t i = 0; i < results.size(); ++i) {
    const Attribute* attributes = AttributesAt(function, "res_attrs", i);
    NoteLayout(program, attributes, results[i]);
    program.result_memories.push_back(attributes != nullptr ? attributes->StringOr("mhlo.memory_kind") : "");
    // JAX names them "result", "result[0]" or "result['loss']".
    std::string name = attributes != nullptr ? attributes->StringOr("jax.result_info") : "";
    if (name.starts_with("result")) name.erase(0, std::string_view("result").size());
    program.result_names.resize(program.result_names.size() + Leaves(results[i]->shape).size(), name);
    if (program.partitions > 1) program.results.push_back(devices.DeclaredSharding(attributes, results[i]->shape));
  }
  return program;
}

const Operation& EntryOf(const Module& module, const Converter& converter, const std::string& entry) {
  const Operation* function = converter.Find(entry.empty() ? "main" : entry);
  if (function == nullptr && entry.empty() &&
      std::ranges::count_if(converter.functions(), [](auto* f) { return IsPublic(*f); }) == 1) {
    function = *std::ranges::find_if(converter.functions(), [](auto* f) { return IsPublic(*f); });
  }
  if (function == nullptr) {
    std::string names;
    for (const Operation* candidate : converter.functions()) {
      names += fmt::format("{}@{}", names.empty() ? "" : ", ", candidate->attributes.StringOr("sym_name"));
    }
    FailAt(module.place, "there is no function @{}; choose the entry among {}", entry.empty() ? "main" : entry,
           Excerpt(names));
  }
  if (function->regions.size() != 1)
    FailAt(function->place, "@{} has no body", Excerpt(function->attributes.StringOr("sym_name")));
  return *function;
}

}  // namespace

DeviceProgram ConvertEntry(const Module& module, const std::string& entry, CustomCalls calls, const GivenSizes& sizes) {
  Converter converter(module, calls);
  const Operation& function = EntryOf(module, converter, entry);
  try {
    std::vector<Shape> shapes =
        ShapesOfParameters(module, function, sizes, std::bind_front(&Converter::Find, &converter));
    return WithSignature(converter.ConvertFunction(function, /*opaque=*/false, std::move(shapes)), function,
                         converter.devices());
  } catch (const Error& error) {
    RethrowAt(error, function.place);
  }
}

std::vector<ir::ParameterInfo> DeclaredParameters(const Module& module, const std::string& entry) {
  const Region& body = EntryOf(module, Converter(module), entry).regions[0];
  std::vector<ir::ParameterInfo> parameters;
  for (const std::string& name : body.argument_names)
    parameters.push_back({std::ssize(parameters), *module.value_shapes[body.first_argument + parameters.size()], name});
  return parameters;
}

std::vector<ir::GraphPtr> ConvertTests(const Module& module) {
  Converter converter(module);
  if (converter.devices().count() > 1) UnsupportedAt(module.place, "programs for several devices cannot be checked");
  if (const Operation* main = converter.Find("main")) return {converter.ConvertFunction(*main, /*opaque=*/true)};
  std::vector<ir::GraphPtr> tests;
  for (const Operation* function : converter.functions()) {
    if (IsPublic(*function) && function->regions.size() == 1 && function->regions[0].argument_names.empty()) {
      tests.push_back(converter.ConvertFunction(*function, /*opaque=*/true));
    }
  }
  return tests;
}

}  // namespace ingot::formats::mlir
