#include "formats/mlir/open_sizes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <deque>
#include <set>

#include "base/error.h"
#include "formats/scanner.h"
#include "interpreter/interpreter.h"
#include "ir/rewrite.h"

namespace ingot::formats::mlir {
namespace {

using ParameterAxis = std::pair<int64, int64>;

// JAX's entry reads each variable off one axis, asserts that others equal it, and passes it to a function that names
// it.
std::map<ParameterAxis, std::string> VariablesOf(const Operation& entry,
                                                 const std::function<const Operation*(const std::string&)>& callee) {
  const Region& body = entry.regions[0];
  std::map<ValueId, ParameterAxis> sizes;
  std::vector<std::pair<ParameterAxis, ParameterAxis>> equal;
  std::map<ParameterAxis, std::string> names;
  for (const Operation& op : body.operations) {
    const auto is_size = [&](size_t i) { return i < op.operands.size() && sizes.contains(op.operands[i]); };
    if (op.name == "stablehlo.get_dimension_size" && op.operands.size() == 1)
      sizes[op.first_result] = {op.operands[0] - body.first_argument, op.attributes.IntegerOr("dimension", 0)};
    if (op.name == "stablehlo.convert" && is_size(0)) sizes[op.first_result] = sizes[op.operands[0]];
    if (op.name == "stablehlo.compare" && is_size(0) && is_size(1) &&
        op.attributes.StringOr("comparison_direction") == "EQ")
      equal.emplace_back(sizes[op.operands[0]], sizes[op.operands[1]]);
    const Operation* function = op.name == "func.call" ? callee(op.attributes.StringOr("callee")) : nullptr;
    const Attribute* arguments = function != nullptr ? function->attributes.Find("arg_attrs") : nullptr;
    for (size_t i = 0; arguments != nullptr && i < arguments->items.size(); ++i) {
      if (const std::string name = arguments->items[i].StringOr("jax.global_constant"); is_size(i) && !name.empty())
        names[sizes[op.operands[i]]] = name;
    }
  }
  for (const auto& [a, b] : equal) {
    if (names.contains(b)) names.try_emplace(a, names[b]);
    if (names.contains(a)) names.try_emplace(b, names[a]);
  }
  return names;
}

// Whether evaluating it takes no time, and gives the same each time.
bool IsSmall(const ir::Node& node) {
  constexpr int64 kMostBytes = 512;
  const bool is_plain = node.op < ir::Op::kRng || node.op == ir::Op::kTuple || node.op == ir::Op::kGetTupleElement ||
                        node.op == ir::Op::kCall;
  return is_plain && ByteSize(node.shape) <= kMostBytes;
}

std::optional<Literal> Computed(ir::Value value, int64& budget) {
  for (const ir::GraphPtr& region : value->regions) budget -= region->expanded_size();
  const auto is_small = [](const ir::GraphPtr& region) { return !ir::AnyNode(*region, std::not_fn(IsSmall)); };
  if (--budget < 0 || value->op == ir::Op::kParameter || !IsSmall(*value) ||
      !std::ranges::all_of(value->regions, is_small))
    return std::nullopt;
  std::deque<Literal> operands;
  std::vector<const Literal*> pointers;
  for (const ir::Value operand : value->operands) {
    std::optional<Literal> known = Computed(operand, budget);
    if (!known) return std::nullopt;
    pointers.push_back(&operands.emplace_back(*std::move(known)));
  }
  return interpreter::EvaluateNode(*value, pointers);
}

}  // namespace

std::vector<Shape> ShapesOfParameters(const Module& module, const Operation& entry, const GivenSizes& given,
                                      const std::function<const Operation*(const std::string&)>& callee) {
  const Region& body = entry.regions[0];
  std::map<ParameterAxis, std::string> names = VariablesOf(entry, callee);
  std::set<std::string> known;
  AxisSizes sizes = given.axes;
  std::vector<Shape> shapes;
  for (int64 i = 0; i < std::ssize(body.argument_names); ++i) {
    const Shape& declared = shapes.emplace_back(*module.value_shapes[body.first_argument + i]);
    const Shape* input = i < std::ssize(given.inputs) && given.inputs[i] ? &*given.inputs[i] : nullptr;
    if (input != nullptr && !Fits(*input, declared))
      Fail("input {} is {}, expected {}", i, ToString(*input), ToString(declared));
    for (int64 d = 0; d < declared.rank(); ++d) {
      if (declared.dimensions()[d] != kOpenSize) continue;
      const std::string parameter = body.argument_names[i].empty() ? fmt::format("arg{}", i) : body.argument_names[i];
      const std::string& name = names.try_emplace({i, d}, fmt::format("{}.{}", parameter, d)).first->second;
      known.insert(name);
      if (input != nullptr && given.axes.contains(name) && sizes[name] != input->dimensions()[d])
        Fail("input {} is {}, but the axis '{}' is given as {}", i, ToString(*input), Excerpt(name), sizes[name]);
      if (input != nullptr) sizes.try_emplace(name, input->dimensions()[d]);
    }
    if (input != nullptr) shapes.back() = *input;
  }
  for (const auto& [name, size] : given.axes) {
    if (!known.contains(name))
      Fail("no parameter has an axis named '{}'; the symbolic axes are: {}", Excerpt(name),
           known.empty() ? "none" : Excerpt(fmt::format("{}", fmt::join(known, ", "))));
  }
  for (int64 i = 0; i < std::ssize(shapes); ++i) {
    Dims dims = shapes[i].dimensions();
    for (int64 d = 0; d < std::ssize(dims); ++d) {
      if (dims[d] != kOpenSize) continue;
      const std::string& name = names.at({i, d});
      if (!sizes.contains(name))
        Fail("the axis '{0}' of parameter {1} needs a size, as in --dim {0}=1", Excerpt(name), i);
      dims[d] = sizes.at(name);
    }
    if (!shapes[i].is_tuple()) shapes[i] = ArrayShape(shapes[i].element_type(), dims);
  }
  return shapes;
}

std::optional<Attribute> AsShapeConstant(ir::Value value) {
  int64 budget = 256;
  const bool is_whole = IsInteger(value->type()) || value->type() == PRED;
  std::optional<Literal> known = is_whole ? Computed(value, budget) : std::nullopt;
  if (!known) return std::nullopt;
  return Attribute{.kind = Attribute::Kind::kElements,
                   .shape = Declared(value->shape),
                   .elements = std::make_shared<const Literal>(*std::move(known))};
}

std::vector<ShapePtr> TakeShapeOperands(const Operation& op, std::span<const ShapePtr> declared, ir::Values& operands,
                                        std::vector<const Attribute*>& constants) {
  std::vector<ShapePtr> shapes(declared.begin(), declared.end());
  const Dims places = op.attributes.IntegersOr("indices_of_shape_operands");
  if (places.empty()) return shapes;
  const int64 first = std::ssize(operands) - std::ssize(shapes);
  if (first < 0 || places != Sequence(std::ssize(shapes), first))
    Unsupported("the operands that give the results' shapes must be the last ones");
  for (int64 i = 0; i < std::ssize(shapes); ++i) {
    if (constants[first + i] == nullptr) Unsupported("operand {} gives a shape, so it must be a constant", first + i);
    const Shape shape = ArrayShape(shapes[i]->element_type(), constants[first + i]->AsIntegers());
    ValidateShape(shape);
    shapes[i] = Declared(shape);
  }
  operands.resize(first);
  constants.resize(first);
  return shapes;
}

}  // namespace ingot::formats::mlir
