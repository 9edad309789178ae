#include "formats/onnx/site.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "formats/onnx/operators/operators.h"
#include "ops/compositions.h"

namespace ingot::formats::onnx {
namespace {

constexpr int64 kNewestOpset = 29;
// Sizes and counts beyond this are surely damage, and arithmetic on them could overflow.
constexpr int64 kLargestCount = int64{1} << 31;

template <class T>
T OneOf(const Attribute* found, std::vector<T> Attribute::*list, std::string_view name,
        const std::optional<T>& fallback) {
  if (found == nullptr && !fallback) Fail("the attribute '{}' is missing", name);
  if (found != nullptr && (found->*list).size() != 1) Fail("the attribute '{}' has the wrong type", name);
  return found != nullptr ? (found->*list)[0] : *fallback;
}

}  // namespace

const Operator* FindOperator(std::string_view type) {
  static const auto& table = *[] {
    auto* all = new std::unordered_map<std::string_view, Operator>;
    for (const auto family : kFamilies) {
      for (const Operator& each : family()) Require(all->emplace(each.type, each).second, "an operator has two rules");
    }
    return all;
  }();
  const auto found = table.find(type);
  return found == table.end() ? nullptr : &found->second;
}

Tensors Site::Apply(const Operator& known, Scope& scope, const Node& node, const Tensors& inputs) {
  if (node.type.find('.') == std::string::npos && scope.opset() > kNewestOpset)
    Unsupported("opset {} is newer than {}, the last that is supported", scope.opset(), kNewestOpset);
  // Before opset 7, these broadcast by other rules, or train by default.
  if (scope.opset() < 7 &&
      (node.type == "PRelu" || node.type == "Dropout" || node.type == "Upsample" || node.type == "Tile"))
    Unsupported("this operator of opset {} is not supported; convert the model to opset 11 or later", scope.opset());
  Site site(scope, node, inputs, (known.traits & Operator::kInF32) != 0);
  Tensors outputs = known.rule(site);
  for (const Attribute& attribute : node.attributes) {
    if (!site.attributes_read_.contains(attribute.name) && !attribute.name.starts_with("__") &&
        scope.Resolve(attribute) != nullptr)
      Unsupported("the attribute '{}' is not supported here", Excerpt(attribute.name));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (site.Has(i) && !site.inputs_read_.contains(i))
      Unsupported("input {} ('{}') is not supported here", i, Excerpt(node.inputs[i]));
  }
  for (size_t i = outputs.size(); i < node.outputs.size(); ++i) {
    if (site.Wants(i)) Unsupported("output {} ('{}') is not supported here", i, Excerpt(node.outputs[i]));
  }
  for (Tensor& output : outputs) {
    if (site.narrow_type_ && !output.keeps_type && output.array.value != nullptr && output.array->type() == F32) {
      output.unrounded = output.array;
      output.array = Convert(output.array, *site.narrow_type_);
    }
  }
  return outputs;
}

const Tensor& Site::Input(size_t i) {
  inputs_read_.insert(i);
  return i < inputs_.size() ? inputs_[i] : scope_.Find("");
}

Expr Site::operator[](size_t i) {
  const Tensor& input = Input(i);
  if (input.array.value == nullptr)
    Fail("input {} is {}", i, input.sequence ? "a sequence, expected a tensor" : "missing");
  if (!widens_ || !IsNarrowFloat(input.array->type())) return input.array;
  if (!narrow_type_ || i == 0) narrow_type_ = input.array->type();
  return input.unrounded.value != nullptr ? input.unrounded : Convert(input.array, F32);
}

Exprs Site::Arrays(size_t first) {
  Exprs arrays = {(*this)[first]};
  for (size_t i = first + 1; i < inputs_.size(); ++i) arrays.push_back((*this)[i]);
  return arrays;
}

const Exprs& Site::Sequence(size_t i) {
  const std::optional<Exprs>& sequence = Input(i).sequence;
  if (!sequence) Fail("input {} is not a sequence", i);
  return *sequence;
}

Array Site::KnownArray(size_t i) {
  const Expr array = (*this)[i];
  if (IsComplex(array->type()) || array->size() > 1 << 20) Fail("input {} cannot be {}", i, ToString(array->shape));
  return bench().Known(array, fmt::format("'{}'", Excerpt(node_.inputs[i])));
}

Dims Site::KnownIntegers(size_t i) {
  const Array array = KnownArray(i);
  if (IsFloat(array->shape().element_type())) Fail("input {} is {}, expected integers", i, ToString(array->shape()));
  Dims values(ElementCount(array->shape()));
  for (int64 k = 0; k < std::ssize(values); ++k) values[k] = ElementAsInteger(*array, k);
  return values;
}

std::vector<double> Site::KnownNumbers(size_t i) {
  const Array array = KnownArray(i);
  std::vector<double> values(ElementCount(array->shape()));
  for (int64 k = 0; k < std::ssize(values); ++k) values[k] = ElementAsDouble(*array, k);
  return values;
}

int64 Site::KnownInteger(size_t i) {
  Scalar(i);
  return KnownIntegers(i)[0];
}

double Site::KnownNumber(size_t i) {
  Scalar(i);
  return KnownNumbers(i)[0];
}

std::optional<Dims> Site::IntegersAt(size_t i, std::string_view attribute) {
  if (Has(i)) return KnownIntegers(i);
  return Find(attribute) != nullptr ? std::optional(Integers(attribute)) : std::nullopt;
}

const Attribute* Site::Find(std::string_view name) {
  const auto found = std::ranges::find(node_.attributes, name, &Attribute::name);
  if (found == node_.attributes.end()) return nullptr;
  attributes_read_.insert(found->name);
  return scope_.Resolve(*found);
}

int64 Site::Integer(std::string_view name, std::optional<int64> fallback) {
  return OneOf(Find(name), &Attribute::integers, name, fallback);
}
double Site::Number(std::string_view name, std::optional<double> fallback) {
  return OneOf(Find(name), &Attribute::floats, name, fallback);
}

std::string Site::Text(std::string_view name, const std::optional<std::string>& fallback) {
  return OneOf(Find(name), &Attribute::texts, name, fallback);
}

int64 Site::Count(std::string_view name, std::optional<int64> fallback) {
  const int64 count = Integer(name, fallback);
  if (count < 1 || count > kLargestCount)
    Fail("the attribute '{}' is {}, expected 1 to {}", name, count, kLargestCount);
  return count;
}

Dims Site::Integers(std::string_view name, std::optional<Dims> fallback) {
  const Attribute* found = Find(name);
  if (found == nullptr && !fallback) Fail("the attribute '{}' is missing", name);
  return found != nullptr ? found->integers : *fallback;
}

size_t Site::Choice(std::string_view name, const std::vector<std::string_view>& texts) {
  const std::string text = Text(name, std::string(texts[0]));
  const auto found = std::ranges::find(texts, text);
  if (found == texts.end())
    Unsupported("the attribute '{}' is '{}', expected one of {}", name, Excerpt(text), fmt::join(texts, ", "));
  return found - texts.begin();
}

PrimitiveType Site::Type(std::string_view name, std::optional<PrimitiveType> fallback) {
  const int64 number = fallback ? Integer(name, 0) : Integer(name);
  return number == 0 && fallback ? *fallback : ElementType(number);
}

const Graph& Site::Subgraph(std::string_view name) {
  const Attribute* found = Find(name);
  if (found == nullptr || !found->graph) Fail("the graph '{}' is missing", name);
  return *found->graph;
}

void Site::Ignore(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) Find(name);
}

Expr Site::Within(Expr positions, ops::Term size) const {
  const Expr wide = Convert(positions, S64);
  const Expr fits = Reduce(ir::Op::kAnd, AtMost(0, wide) & Less(wide, size), ingot::Sequence(wide->rank()));
  const Array known = bench().IfKnown(fits);
  if (known && ElementBits(*known, 0) == 0) Fail("an index is out of range");
  if (!known)
    ops::Expect(bench(), fits,
                fmt::format("node '{}', {}: an index is out of range", Excerpt(name()), Excerpt(node_.type)));
  return positions;
}

}  // namespace ingot::formats::onnx
