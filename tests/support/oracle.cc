#include "support/oracle.h"

#include <cmath>
#include <cstring>
#include <functional>

#include "base/error.h"
#include "formats/checks.h"
#include "interpreter/element.h"
#include "interpreter/interpreter.h"
#include "ir/rewrite.h"
#include "kernel/math/bounds.h"

namespace ingot::testing {
namespace {

using interpreter::Wide;
using interpreter::WideComplex;
using ir::Op;
using Operands = std::vector<const Literal*>;
// Whether an element that differs is close enough.
using Tolerance = std::function<bool(int64 position)>;

WideComplex At(const Literal& array, int64 position) {
  const interpreter::Element element = interpreter::Reader(array)[position];
  return interpreter::ComplexValue(C128, interpreter::ConvertElement(element, array.shape().element_type(), C128));
}

Wide Epsilon(PrimitiveType type) { return std::ldexp(1.0L, -InfoOf(RealTypeOf(type)).format.mantissa_bits); }
Wide SmallestNormal(PrimitiveType type) { return std::ldexp(1.0L, 1 - InfoOf(RealTypeOf(type)).format.bias); }
Wide NearOverflow(PrimitiveType type) { return std::ldexp(1.0L, InfoOf(RealTypeOf(type)).format.bias - 1); }

bool SameElement(const Literal& a, const Literal& b, int64 position) {
  const PrimitiveType type = a.shape().element_type();
  const int64 width = ByteWidth(type);
  if (std::memcmp(&a.bytes()[position * width], &b.bytes()[position * width], width) == 0) return true;
  if (!IsFloat(type) && !IsComplex(type)) return false;
  const auto same = [](Wide x, Wide y) {
    return std::isnan(x) ? std::isnan(y) : x == y && std::signbit(x) == std::signbit(y);
  };
  const WideComplex x = At(a, position);
  const WideComplex y = At(b, position);
  return (IsComplex(type) || std::isnan(x.real())) && same(x.real(), y.real()) && same(x.imag(), y.imag());
}

std::string FirstDifference(const Literal& actual, const Literal& expected, const Tolerance& close,
                            const Operands& elementwise_operands = {}) {
  if (std::ranges::equal(actual.bytes(), expected.bytes())) return "";
  for (int64 i = 0, count = ElementCount(expected.shape()); i < count; ++i) {
    if (SameElement(actual, expected, i) || (close && close(i))) continue;
    std::string text = fmt::format("element {} of {} is {} (0x{:x}), expected {} (0x{:x})", i,
                                   ToString(expected.shape()), ElementToString(actual, i), ElementBits(actual, i),
                                   ElementToString(expected, i), ElementBits(expected, i));
    for (const Literal* operand : elementwise_operands) text += ", of " + ElementToString(*operand, i);
    return text;
  }
  return "";
}

Tolerance RealFunction(const ir::Node& node, const Operands& operands, const Literal& actual, const Literal& expected) {
  return [&](int64 i) {
    const PrimitiveType type = node.type();
    const double x = ElementAsDouble(actual, i);
    const double y = ElementAsDouble(expected, i);
    if (kernel::math::MayCancel(node.op, ElementAsDouble(*operands.back(), i)) &&
        std::abs(x - y) <= kernel::math::CancellationBound(type) * std::max(1.0, std::abs(y))) {
      return true;
    }
    return x != y && formats::UlpDistance(type, ElementBits(actual, i), ElementBits(expected, i)) <=
                         kernel::math::UlpBound(node.op, type);
  };
}

// Relative to the magnitude. C leaves too much open about infinities and NaNs to compare them here.
Tolerance ComplexFunction(const ir::Node& node, const Operands& operands, const Literal& actual,
                          const Literal& expected) {
  return [&](int64 i) {
    const Wide magnitude = std::abs(At(expected, i));
    const auto ordinary = [&](const Literal* array) {
      const WideComplex z = At(*array, i);
      return std::abs(z.real()) < NearOverflow(node.type()) && std::abs(z.imag()) < NearOverflow(node.type());
    };
    if (!ordinary(&expected) || !std::ranges::all_of(operands, ordinary)) return true;
    return std::abs(At(actual, i) - At(expected, i)) <=
           6 * Epsilon(node.type()) * (magnitude + SmallestNormal(node.type()));
  };
}

int64 TermCount(const ir::Node& node) {
  const ir::Node& x = *node.operands[0];
  switch (node.op) {
    case Op::kDot: return Product(Pick(x.dims(), node.Get<ir::DotSpec>().lhs_contracting));
    case Op::kConvolution: return node.operands[1]->size();
    case Op::kReduce: return Product(Pick(x.dims(), node.Get<Dims>()));
    default: return x.size();
  }
}

// The usual bound, from the sum of the terms' magnitudes. Long sums are blocked, so it stops growing with their length.
Tolerance Sum(const ir::Node& node, const Operands& operands, const Literal& actual, const Literal& expected) {
  std::vector<Literal> magnitudes;
  for (const Literal* operand : operands) {
    Literal& array = magnitudes.emplace_back(operand->shape());
    for (int64 i = 0, count = ElementCount(array.shape()); i < count; ++i) {
      const WideComplex z = At(*operand, i);
      const interpreter::Element wide = interpreter::RoundComplex(C128, std::abs(z.real()) + std::abs(z.imag()));
      interpreter::Store(array, i, interpreter::ConvertElement(wide, C128, array.shape().element_type()));
    }
  }
  return [&, totals = interpreter::EvaluateNode(node, {&magnitudes[0], &magnitudes[1]})](int64 i) {
    const PrimitiveType type = node.type();
    const Wide total = At(totals, i).real() + SmallestNormal(type);
    if (!(total < NearOverflow(type))) return true;  // overflow on the way depends on the order
    const Wide steps = static_cast<Wide>(std::min<int64>(TermCount(node), 256) + 2);
    const Wide bound = steps * Epsilon(IsNarrowFloat(type) ? F32 : type) * total +
                       Epsilon(type) * (std::abs(At(expected, i)) + SmallestNormal(type));
    return std::abs(At(actual, i) - At(expected, i)) <= bound;
  };
}

// For transforms and well-conditioned matrices: relative to the largest element.
Tolerance Normwise(const ir::Node& node, const Operands& operands, const Literal& actual, const Literal& expected) {
  Wide scale = 0;
  for (const Literal* array : {&expected, node.op == Op::kFft ? operands[0] : &expected}) {
    for (int64 i = 0, count = ElementCount(array->shape()); i < count; ++i)
      scale = std::max(scale, std::abs(At(*array, i)));
  }
  const Wide bound = (IsNarrowFloat(node.type()) ? 1 : 16) * Epsilon(node.type()) * scale;
  return [&, bound](int64 i) { return std::abs(At(actual, i) - At(expected, i)) <= bound; };
}

std::string JudgeWitness(const ir::Node& node, const Operands& operands, const Literal& actual,
                         const Literal& expected) {
  if (ir::IsElementwise(node.op)) {
    const auto tolerance = IsComplex(node.operands[0]->type()) ? ComplexFunction : RealFunction;
    return FirstDifference(actual, expected, tolerance(node, operands, actual, expected), operands);
  }
  const bool normwise = node.op == Op::kFft || node.op == Op::kCholesky || node.op == Op::kTriangularSolve;
  return FirstDifference(actual, expected, (normwise ? Normwise : Sum)(node, operands, actual, expected));
}

}  // namespace

bool IsInexact(const ir::Node& node) {
  if (!IsFloat(node.type()) && !IsComplex(node.type())) return false;
  switch (node.op) {
    case Op::kDot:
    case Op::kConvolution:
    case Op::kFft:
    case Op::kCholesky:
    case Op::kTriangularSolve: return true;
    case Op::kReduce:
    case Op::kReduceWindow:
    case Op::kScan: return ir::BinaryOpOf(*node.regions[0]) == Op::kAdd;
    case Op::kAbs:
    case Op::kSign:
    case Op::kSqrt:
    case Op::kMul:
    case Op::kDiv: return IsComplex(node.operands[0]->type());
    default: return !ir::InfoOf(node.op).exact;
  }
}

std::string Difference(const Literal& actual, const Literal& expected) {
  if (actual.shape() != expected.shape())
    return "the shape is " + ToString(actual.shape()) + ", expected " + ToString(expected.shape());
  const Operands actuals = Leaves(actual);
  const Operands expecteds = Leaves(expected);
  for (size_t i = 0; i < actuals.size(); ++i) {
    std::string difference = FirstDifference(*actuals[i], *expecteds[i], nullptr);
    if (!difference.empty()) return difference;
  }
  return "";
}

std::string Judge(const ir::Graph& graph, const std::vector<Literal>& arguments, const Literal& actual) {
  if (actual.shape() != graph.root()->shape) return "the result has the wrong shape, " + ToString(actual.shape());
  const ir::Values results = graph.results();
  std::vector<Literal> values(graph.nodes().size());
  for (ir::Value node : graph.nodes()) {
    Operands operands;
    for (ir::Value operand : node->operands) operands.push_back(&values[operand->id]);
    if (node == graph.root() && node->op == Op::kTuple) break;
    const Literal expected = node->op == Op::kParameter ? WithDefaultLayout(arguments[node->parameter_number()])
                                                        : interpreter::EvaluateNode(*node, operands);
    const Literal* accepted = &expected;
    for (int64 i = 0; i < std::ssize(results); ++i) {
      if (results[i] != node) continue;
      const Literal& given = graph.root()->op == Op::kTuple ? actual.element(i) : actual;
      const bool witness = accepted == &expected && IsInexact(*node);
      const std::string difference =
          witness ? JudgeWitness(*node, operands, given, expected) : Difference(given, *accepted);
      if (!difference.empty()) return fmt::format("result {} ({}): {}", i, ir::InfoOf(node->op).name, difference);
      accepted = &given;
    }
    values[node->id] = *accepted;
  }
  return "";
}

}  // namespace ingot::testing
