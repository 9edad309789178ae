// One node, as an operator's rule sees it, and the table of those rules.
#pragma once

#include <set>

#include "base/error.h"
#include "formats/onnx/scope.h"

namespace ingot::formats::onnx {

class Site;

// A node's outputs.
struct Results : Tensors {
  Results(Tensors all) : Tensors(std::move(all)) {}
  Results(std::initializer_list<Tensor> all) : Tensors(all) {}
  Results(const Exprs& all) : Tensors(all.begin(), all.end()) {}
  Results(const Tensor& one) : Tensors{one} {}
  Results(Expr one) : Tensors{one} {}
  Results(const ops::Bounded& one) : Tensors{one} {}
};

struct Operator {
  enum Trait : std::uint8_t {
    kInF32 = 1,       // narrow floats are widened, and the results rounded once
    kElementwise = 2  // with broadcasting
  };

  // The rule is a lambda without captures, or a function.
  template <class Rule>
  Operator(std::string_view given_type, int given_traits, Rule given) : type(given_type), traits(given_traits) {
    if constexpr (std::is_class_v<Rule>) {
      rule = [](Site& site) -> Results { return Rule()(site); };
    } else {
      rule = given;
    }
  }
  template <class Rule>
  Operator(std::string_view given_type, Rule given) : Operator(given_type, 0, given) {}

  std::string_view type;
  int traits;
  Results (*rule)(Site&);
};
using Operators = std::vector<Operator>;

// Null if there is none.
const Operator* FindOperator(std::string_view type);

// An attribute or an input that the rule does not read is refused, so that none is ignored by mistake.
class Site {
 public:
  static Tensors Apply(const Operator& known, Scope& scope, const Node& node, const Tensors& inputs);

  Scope& scope() const { return scope_; }
  Workbench& bench() const { return scope_.bench(); }
  int64 opset() const { return scope_.opset(); }
  size_t input_count() const { return inputs_.size(); }
  size_t output_count() const { return node_.outputs.size(); }
  bool Has(size_t input) const { return input < inputs_.size() && !inputs_[input].is_absent(); }
  bool Wants(size_t output) const { return output < node_.outputs.size() && !node_.outputs[output].empty(); }
  const std::string& name() const { return node_.name.empty() && Wants(0) ? node_.outputs[0] : node_.name; }

  const Tensor& Input(size_t i);
  Expr operator[](size_t i);
  // The same, with what it was dequantized from.
  Tensor WithCodes(size_t i) {
    Tensor tensor = Input(i);
    tensor.array = (*this)[i];
    return tensor;
  }
  // Null if it is left out.
  Expr IfGiven(size_t i) { return Has(i) ? (*this)[i] : Expr(); }
  Exprs Arrays(size_t first = 0);
  const Exprs& Sequence(size_t i);
  Expr Scalar(size_t i) { return Reshape((*this)[i], {}); }

  // The values of inputs that decide shapes.
  Dims KnownIntegers(size_t i);
  int64 KnownInteger(size_t i);
  std::vector<double> KnownNumbers(size_t i);
  double KnownNumber(size_t i);
  // Older opsets have an attribute where newer ones have an input.
  std::optional<Dims> IntegersAt(size_t i, std::string_view attribute);

  // Attributes. One without a fallback must be there.
  const Attribute* Find(std::string_view name);
  int64 Integer(std::string_view name, std::optional<int64> fallback = {});
  // At least 1.
  int64 Count(std::string_view name, std::optional<int64> fallback = {});
  bool Flag(std::string_view name, bool fallback = false) { return Integer(name, fallback ? 1 : 0) != 0; }
  double Number(std::string_view name, std::optional<double> fallback = {});
  Dims Integers(std::string_view name, std::optional<Dims> fallback = {});
  std::string Text(std::string_view name, const std::optional<std::string>& fallback = {});
  // Which of the texts it is. The first is the default.
  size_t Choice(std::string_view name, const std::vector<std::string_view>& texts);
  PrimitiveType Type(std::string_view name, std::optional<PrimitiveType> fallback = {});
  const Graph& Subgraph(std::string_view name);
  // For those that change no result.
  void Ignore(std::initializer_list<std::string_view> names);

  Expr Full(PrimitiveType type, const Dims& dims, double value) const {
    return {bench(), bench().Full(type, dims, value)};
  }
  // Ends the run with an error, unless all positions are from 0 up to `size`. Gives them back.
  Expr Within(Expr positions, ops::Term size) const;

 private:
  Site(Scope& scope, const Node& node, const Tensors& inputs, bool widens)
      : scope_(scope), node_(node), inputs_(inputs), widens_(widens) {}
  Array KnownArray(size_t i);

  Scope& scope_;
  const Node& node_;
  const Tensors& inputs_;
  bool widens_;
  std::optional<PrimitiveType> narrow_type_;  // of the first input that was widened
  std::set<size_t> inputs_read_;
  std::set<std::string_view> attributes_read_;
};

}  // namespace ingot::formats::onnx
