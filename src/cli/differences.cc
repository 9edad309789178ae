#include "cli/differences.h"

#include <cmath>
#include <complex>
#include <functional>

#include "base/error.h"
#include "formats/checks.h"
#include "interpreter/interpreter.h"
#include "ir/rewrite.h"
#include "kernel/math/bounds.h"
#include "ops/factorizations.h"

namespace ingot::cli {
namespace {

using ir::Op;
using Complex = std::complex<double>;

double Epsilon(PrimitiveType type) { return std::ldexp(1.0, -InfoOf(RealTypeOf(type)).format.mantissa_bits); }
double LeastNormal(PrimitiveType type) { return std::ldexp(1.0, 1 - InfoOf(RealTypeOf(type)).format.bias); }

Complex At(const Literal& array, int64 i) {
  const PrimitiveType type = array.shape().element_type();
  if (type == C64) return array.data<std::complex<float>>()[i];
  return type == C128 ? array.data<Complex>()[i] : ElementAsDouble(array, i);
}

bool Same(double x, double y) {
  return (x == y && std::signbit(x) == std::signbit(y)) || (std::isnan(x) && std::isnan(y));
}

// Elements that are not the same differ, unless `tolerated` says otherwise.
std::optional<std::string> Compare(const Literal& actual, const Literal& expected,
                                   const std::function<bool(int64)>& tolerated, int64 exceptions = 0) {
  const bool inexact = IsInexact(actual.shape().element_type());
  const int64 count = ElementCount(actual.shape());
  int64 first = 0;
  int64 wrong = 0;
  for (int64 i = count - 1; i >= 0; --i) {
    const bool same = inexact ? Same(At(actual, i).real(), At(expected, i).real()) &&
                                    Same(At(actual, i).imag(), At(expected, i).imag())
                              : ElementBits(actual, i) == ElementBits(expected, i);
    if (same || (tolerated && tolerated(i))) continue;
    first = i;
    ++wrong;
  }
  if (wrong <= exceptions) return std::nullopt;
  return fmt::format("{} of {} elements differ; element {} is {}, expected {}", wrong, count, first,
                     ElementToString(actual, first), ElementToString(expected, first));
}

std::optional<std::string> RoughDifference(const Literal& actual, const Literal& expected) {
  const PrimitiveType type = actual.shape().element_type();
  const int64 count = ElementCount(actual.shape());
  // A few comparisons of rounded numbers may fall the other way.
  if (!IsInexact(type)) return Compare(actual, expected, {}, count / 100);
  double largest = LeastNormal(type);
  for (int64 i = 0; i < count; ++i) {
    if (const double size = std::abs(At(expected, i)); std::isfinite(size)) largest = std::max(largest, size);
  }
  const double tolerance = std::max(std::sqrt(Epsilon(type)) * largest, LeastNormal(type));
  return Compare(actual, expected, [&](int64 i) {
    const bool neither_finite = !std::isfinite(std::abs(At(actual, i))) && !std::isfinite(std::abs(At(expected, i)));
    return neither_finite || std::abs(At(actual, i) - At(expected, i)) <= tolerance;
  });
}

bool IsReduction(Op op) {
  return op == Op::kReduce || op == Op::kReduceWindow || op == Op::kScan || op == Op::kScatter ||
         op == Op::kSelectAndScatter;
}

bool IsSum(const ir::Node& node) {
  return node.op == Op::kDot || node.op == Op::kConvolution ||
         (IsReduction(node.op) && ir::BinaryOpOf(*node.regions.back()) == Op::kAdd);
}

// The error of a sum is bounded by the sum of its terms' magnitudes, which the same op gives for absolute values.
std::optional<std::string> SumDifference(const ir::Node& node, std::vector<const Literal*> operands,
                                         const Literal& actual, const Literal& expected) {
  std::vector<Literal> magnitudes(operands.size());
  for (size_t k = node.op == Op::kSelectAndScatter ? 1 : 0; k < operands.size(); ++k) {
    const PrimitiveType type = node.operands[k]->type();
    if (!IsFloat(type)) continue;
    magnitudes[k] = *operands[k];
    for (int64 i = 0; i < node.operands[k]->size(); ++i) {
      SetElementBits(magnitudes[k], i, EncodeFloat(type, std::abs(ElementAsDouble(*operands[k], i))));
    }
    operands[k] = &magnitudes[k];
  }
  const Literal scale = interpreter::EvaluateNode(node, operands);
  const PrimitiveType type = node.type();
  const double factor = 256 * Epsilon(type == F64 ? F64 : F32) + 2 * Epsilon(type);
  return Compare(actual, expected, [&](int64 i) {
    const double bound = factor * std::max(ElementAsDouble(scale, i), LeastNormal(type));
    return !std::isfinite(ElementAsDouble(scale, i)) || std::abs(At(actual, i) - At(expected, i)) <= bound;
  });
}

// Vectors have no one sign or order, so they are judged by the matrix that they make again. Gives two arrays that
// should be the same.
Literal Recomposed(const ir::Node& node, const Literal& matrix, const Literal& results) {
  ir::Builder b("recomposed");
  ops::Expr a(b, b.Parameter(matrix.shape()));
  const ops::Exprs x =
      ops::ExprsOf(b, b.Unpack(b.Parameter(results.shape()), std::ssize(results.shape().tuple_shapes())));
  const int64 last = a->rank() - 1;
  const Dims batch = Sequence(last - 1);
  const auto times = [&](ops::Expr p, ops::Expr q) {
    return p.With(b.Emit(Op::kDot, {p, q}, ir::DotSpec{batch, batch, {last}, {last - 1}, p->type()}));
  };
  const auto scaled = [&](ops::Expr p) {
    return p * Broadcast(Convert(x[0], p->type()), p->dims(), Joined(batch, {last}));
  };
  const auto both = [&](ops::Expr p, ops::Expr q) {
    return interpreter::EvaluateByReference(*b.Finish(b.Tuple({p, q})), {&matrix, &results});
  };
  if (node.op == Op::kEig) return both(times(Convert(a, x[2]->type()), x[2]), scaled(x[2]));
  if (node.op == Op::kSchur) return both(times(times(x[1], x[0]), ops::Adjoint(x[1])), a);
  const int64 count = x[0]->dims().back();
  if (node.op == Op::kSvd) return both(times(scaled(Slice(x[1], last, 0, count)), Slice(x[2], last - 1, 0, count)), a);
  if (!node.Get<ir::MatrixSpec>().lower) a = ops::Adjoint(a);
  const ops::Expr lower = Where(Less(ops::ColumnNumbers(a), ops::RowNumbers(a)), a, 0);
  const ops::Expr diagonal = Where(Equal(ops::ColumnNumbers(a), ops::RowNumbers(a)), (a + ops::Adjoint(a)) * 0.5, 0);
  return both(times(scaled(x[1]), ops::Adjoint(x[1])), lower + ops::Adjoint(lower) + diagonal);
}

bool HasFreeVectors(const ir::Node& node, const Literal& expected) {
  const bool iterates = node.op == Op::kEigh || node.op == Op::kSvd || node.op == Op::kSchur || node.op == Op::kEig;
  if (!iterates || node.Get<ir::MatrixSpec>().planes > 0) return false;
  const Literal& values = expected.element(0);
  for (int64 i = 0; i < ElementCount(values.shape()); ++i) {
    if (std::isnan(std::abs(At(values, i)))) return false;
  }
  return true;
}

bool RoundsInItself(const ir::Node& node) {
  const bool has_floats = std::ranges::any_of(node.operands, [](ir::Value x) { return IsInexact(x->type()); });
  if (ir::IsElementwise(node.op)) {
    const bool compound = node.op == Op::kMul || node.op == Op::kDiv || node.op == Op::kAbs || node.op == Op::kSign ||
                          node.op == Op::kSqrt;
    return has_floats && (!InfoOf(node.op).exact || (compound && IsComplex(node.operands[0]->type())));
  }
  if (IsReduction(node.op)) {  // it may be reordered
    return has_floats && ir::AnyNode(*node.regions.back(), [](const ir::Node& step) {
             return IsInexact(step.type()) &&
                    (step.op == Op::kAdd || step.op == Op::kSub || step.op == Op::kMul || step.op == Op::kDiv);
           });
  }
  return has_floats &&
         (node.op == Op::kDot || node.op == Op::kConvolution || node.op == Op::kFft || ir::IsMatrixOp(node.op));
}

}  // namespace

bool IsExact(const ir::Node& node) {
  return !RoundsInItself(node) && std::ranges::none_of(node.regions, [](const ir::GraphPtr& region) {
    return ir::AnyNode(*region, RoundsInItself);
  });
}

std::optional<std::string> DifferenceBeyondBound(const ir::Node& node, const std::vector<const Literal*>& operands,
                                                 const Literal& actual, const Literal& expected) {
  const PrimitiveType type = node.type();
  if (HasFreeVectors(node, expected)) {
    const Literal sides = Recomposed(node, *operands[0], actual);
    const auto found = RoughDifference(sides.element(0), sides.element(1));
    return found ? std::optional("multiplied back, " + *found) : found;
  }
  if (IsExact(node) || !IsFloat(type)) return Difference(actual, expected, IsExact(node));
  if (IsSum(node)) return SumDifference(node, operands, actual, expected);
  if (!ir::IsElementwise(node.op) || IsComplex(node.operands[0]->type())) return RoughDifference(actual, expected);
  return Compare(actual, expected, [&](int64 i) {
    namespace math = kernel::math;
    if (formats::UlpDistance(type, ElementBits(actual, i), ElementBits(expected, i)) <= math::UlpBound(node.op, type))
      return true;
    return math::MayCancel(node.op, ElementAsDouble(*operands.back(), i)) &&
           std::abs(At(actual, i) - At(expected, i)) <=
               math::CancellationBound(type) * std::max(1.0, std::abs(At(expected, i)));
  });
}

std::optional<std::string> Difference(const Literal& actual, const Literal& expected, bool bitwise) {
  const std::vector<const Literal*> ours = Leaves(actual);
  const std::vector<const Literal*> theirs = Leaves(expected);
  for (size_t i = 0; i < ours.size(); ++i) {
    const auto found = bitwise ? Compare(*ours[i], *theirs[i], {}) : RoughDifference(*ours[i], *theirs[i]);
    if (found) return actual.shape().is_tuple() ? fmt::format("in array {}, {}", i, *found) : found;
  }
  return std::nullopt;
}

}  // namespace ingot::cli
