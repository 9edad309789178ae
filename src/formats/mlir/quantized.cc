#include "formats/mlir/quantized.h"

#include <cmath>

#include "base/error.h"
#include "ops/arrays.h"
#include "ops/quantization.h"

namespace ingot::formats::mlir {
namespace {

using ir::Op;
using ir::Values;
using ops::Expr;

// These move integers, or hand them to a region whose own operations are quantized.
constexpr std::string_view kKeepIntegers[] = {"all_gather",
                                              "all_reduce",
                                              "all_to_all",
                                              "bitcast_convert",
                                              "broadcast",
                                              "broadcast_in_dim",
                                              "collective_broadcast",
                                              "collective_permute",
                                              "concatenate",
                                              "constant",
                                              "custom_call",
                                              "dynamic_broadcast_in_dim",
                                              "dynamic_gather",
                                              "dynamic_pad",
                                              "dynamic_reshape",
                                              "dynamic_slice",
                                              "dynamic_update_slice",
                                              "gather",
                                              "get_dimension_size",
                                              "get_tuple_element",
                                              "infeed",
                                              "optimization_barrier",
                                              "outfeed",
                                              "pad",
                                              "reduce",
                                              "reduce_scatter",
                                              "reduce_window",
                                              "reshape",
                                              "reverse",
                                              "scatter",
                                              "select_and_scatter",
                                              "slice",
                                              "sort",
                                              "transpose",
                                              "tuple"};
// These pick among their operands, so they do too if all have one quantization.
constexpr std::string_view kPickIntegers[] = {"clamp", "maximum", "minimum", "select"};

ops::Scaling ScalingOf(ir::Builder& b, const Quantization& q) {
  const Dims dims = q.axis < 0 ? Dims() : Dims{std::ssize(q.scales)};
  return {Reshape(ops::Floats(b, q.scales, q.expressed), dims), Reshape(ops::Integers(b, q.zero_points), dims), q.axis};
}

Expr Quantized(Expr x, const DeclaredType& type) {
  const Quantization& q = *type.quantization;
  if (x->dims() != type.dimensions()) Fail("it gives {}, but is declared as {}", ToString(x->shape), ToString(type));
  const ops::Scaling scaling = ScalingOf(*x.builder, q);
  const auto spread = [&](Expr values) { return Spread(Convert(values, q.expressed), scaling, x->dims()); };
  const Expr shifted = Convert(x, q.expressed) / spread(scaling.scales) + spread(scaling.zero_points);
  return Convert(Apply(Op::kRoundEven, Min(Max(shifted, q.low), q.high)), type.element_type());
}

Expr Dequantized(Expr x, const DeclaredType& type) {
  return type.quantization ? Dequantize(x, ScalingOf(*x.builder, *type.quantization)) : x;
}

class QuantizedSite {
 public:
  QuantizedSite(Site& site, std::span<const ShapePtr> types) : site_(site), types_(types), name_(site.op.name) {
    name_.remove_prefix(name_.find('.') + 1);
  }

  Values Convert() {
    if (name_.starts_with("uniform_")) {
      if (site_.operands.size() != 1 || site_.results.size() != 1) Fail("expected one operand and one result");
      return {Result(0, Dequantized(Operand(0), OperandType(0)))};
    }
    const bool picks = std::ranges::count(kPickIntegers, name_) > 0 && HasOneQuantization();
    if (picks || std::ranges::count(kKeepIntegers, name_) > 0 || !site_.op.name.starts_with("stablehlo."))
      return OnIntegers();
    if (const Expr product = IntegerProduct(); product.value != nullptr) return {Result(0, product)};

    for (size_t i = 0; i < site_.operands.size(); ++i) site_.operands[i] = Dequantized(Operand(i), OperandType(i));
    std::vector<ShapePtr> floats(site_.results.begin(), site_.results.end());
    for (ShapePtr& type : floats) {
      if (type->quantization) type = Declared(ArrayShape(type->quantization->expressed, type->dimensions()));
    }
    Values results = WithResults(floats);
    for (size_t i = 0; i < std::min(results.size(), floats.size()); ++i) results[i] = Result(i, {site_.b, results[i]});
    return results;
  }

 private:
  Expr Operand(size_t i) const { return {site_.b, site_.operands[i]}; }
  const DeclaredType& OperandType(size_t i) const { return *types_[site_.op.operands[i]]; }
  Expr Result(size_t i, Expr floats) const {
    return site_.results[i]->quantization ? Quantized(floats, *site_.results[i]) : floats;
  }

  Values WithResults(std::span<const ShapePtr> types) const {
    Site changed = site_;
    changed.results = types;
    return ConvertOperation(site_.op.name, changed);
  }

  bool HasOneQuantization() const {
    return site_.results.size() == 1 && std::ranges::all_of(site_.op.operands, [&](ValueId id) {
             return types_[id]->quantization == site_.results[0]->quantization || types_[id]->element_type() == PRED;
           });
  }

  // The type in which the operation handles an operand's values: that of its last region's parameter, or of its result.
  const DeclaredType& HandledAs(size_t i) const {
    const Operation& op = site_.op;
    if (!op.regions.empty() && name_ != "sort" && op.result_count > 0 && !(name_ == "select_and_scatter" && i == 0)) {
      const size_t number = (name_ == "scatter" && std::cmp_greater(i, op.result_count) ? i - 1 : i) % op.result_count;
      if (number < op.regions.back().argument_names.size()) return *types_[op.regions.back().first_argument + number];
    }
    const bool copies =
        op.regions.empty() && op.result_count == 1 && name_ != "bitcast_convert" && name_ != "custom_call";
    return copies ? *site_.results[0] : OperandType(i);
  }

  Values OnIntegers() {
    for (size_t i = 0; i < site_.operands.size(); ++i) {
      const std::optional<Quantization>& from = OperandType(i).quantization;
      const DeclaredType& to = HandledAs(i);
      if (!from || !to.quantization || from->axis >= 0 || to.quantization->axis >= 0 || from == to.quantization)
        continue;
      site_.operands[i] = Quantized(Dequantized(Operand(i), OperandType(i)),
                                    {ArrayShape(to.element_type(), Operand(i)->dims()), to.quantization});
    }
    Values results = ConvertOperation(site_.op.name, site_);
    // A constant's attribute does not say whether its integers have a sign.
    if (name_ == "constant" && InfoOf(results[0]->type()).bits == InfoOf(site_.results[0]->element_type()).bits)
      results[0] = site_.b.Bitcast(results[0], site_.results[0]->element_type());
    return results;
  }

  // The dimension of a product that follows one of its second operand's, or -1 if that is summed.
  int64 ResultAxis(int64 axis) const {
    const int64 rank = site_.results[0]->rank();
    if (name_ == "dot") return axis == 0 ? -1 : rank - 1;
    if (name_ == "convolution") {
      const Attribute& numbers = site_.attributes.At("dimension_numbers");
      return axis == numbers.IntegerOr("kernel_output_feature_dimension", -1)
                 ? numbers.IntegerOr("output_feature_dimension", -1)
                 : -1;
    }
    const Attribute& numbers = site_.attributes.At("dot_dimension_numbers");
    const Dims batch = numbers.IntegersOr("rhs_batching_dimensions");
    if (Contains(batch, axis)) return std::ranges::find(batch, axis) - batch.begin();
    const Dims free = Complement(Operand(1)->rank(), Joined(batch, numbers.IntegersOr("rhs_contracting_dimensions")));
    return Contains(free, axis) ? rank - (free.end() - std::ranges::find(free, axis)) : -1;
  }

  // As floats, from an exact sum in s32. Null unless both operands are bytes whose scales stay outside the sum.
  Expr IntegerProduct() {
    constexpr int64 kLongestExactSum = std::numeric_limits<int32>::max() / (255 * 255);
    if ((name_ != "dot" && name_ != "dot_general" && name_ != "convolution") || site_.operands.size() != 2 ||
        site_.results.size() != 1)
      return {};
    const auto is_bytes = [&](size_t i) { return OperandType(i).quantization && InfoOf(Operand(i)->type()).bits <= 8; };
    if (!is_bytes(0) || !is_bytes(1) || OperandType(0).quantization->axis >= 0) return {};
    const ops::Scaling a = ScalingOf(site_.b, *OperandType(0).quantization);
    const ops::Scaling b = ScalingOf(site_.b, *OperandType(1).quantization);
    Site centred = site_;
    centred.operands = {Centred(Operand(0), a), Centred(Operand(1), b)};
    const ShapePtr sums_type = Declared(ArrayShape(S32, site_.results[0]->dimensions()));
    centred.results = {&sums_type, 1};
    const Expr sums(site_.b, ConvertOperation(site_.op.name, centred)[0]);
    if (sums->shape != *sums_type) return {};
    const int64 axis = b.axis < 0 ? -1 : ResultAxis(b.axis);
    const auto* dot = std::get_if<ir::DotSpec>(&sums->attributes);
    const auto* convolution = std::get_if<ir::ConvolutionSpec>(&sums->attributes);
    const Dims& dims = Operand(1)->dims();
    const int64 length = dot != nullptr ? Product(Pick(dims, dot->rhs_contracting))
                         : convolution != nullptr
                             ? Product(Pick(dims, Complement(std::ssize(dims), {convolution->kernel[0]})))
                             : kLongestExactSum + 1;
    if ((b.axis >= 0 && axis < 0) || length > kLongestExactSum) return {};
    const PrimitiveType type = WorkingType(a.scales->type());
    const Expr floats =
        ops::Convert(sums, type) *
        ops::Spread(ops::Convert(b.scales, type) * ops::Convert(a.scales, type), {.axis = axis}, sums->dims());
    return site_.results[0]->quantization ? floats : ops::Convert(floats, site_.results[0]->element_type());
  }

  Site& site_;
  std::span<const ShapePtr> types_;
  std::string_view name_;
};

}  // namespace

std::pair<int64, int64> RangeOfStorage(PrimitiveType type) {
  const int64 count = int64{1} << std::min<int>(InfoOf(type).bits, 32);
  return IsSigned(type) ? std::pair(-count / 2, count / 2 - 1) : std::pair(int64{0}, count - 1);
}

void CheckQuantization(const DeclaredType& type) {
  if (!type.quantization) return;
  const Quantization& q = *type.quantization;
  const auto [low, high] = RangeOfStorage(type.element_type());
  if (InfoOf(type.element_type()).bits > 32) Unsupported("quantized values have at most 32 bits");
  if (!IsFloat(q.expressed)) Fail("quantized values stand for floats, not {}", InfoOf(q.expressed).name);
  if (q.low < low || q.low >= q.high || q.high > high)
    Fail("the quantized range {}:{} does not lie within {}", q.low, q.high, InfoOf(type.element_type()).name);
  if (q.axis < -1 || q.axis >= type.rank())
    Fail("{} has no dimension {} to be quantized along", ToString(type), q.axis);
  const int64 count = q.axis < 0 ? 1 : type.dimensions()[q.axis];
  if (std::ssize(q.scales) != count || std::ssize(q.zero_points) != count)
    Fail("the quantized {} has {} scales and {} zero points, expected {}", ToString(type), q.scales.size(),
         q.zero_points.size(), count);
  for (int64 i = 0; i < count; ++i) {
    if (!(q.scales[i] > 0) || std::isinf(q.scales[i])) Fail("a scale is {}, expected a positive number", q.scales[i]);
    if (q.zero_points[i] < low || q.zero_points[i] > high)
      Fail("the zero point {} is outside {}:{}", q.zero_points[i], low, high);
  }
}

Values ConvertQuantized(Site& site, std::span<const ShapePtr> types) { return QuantizedSite(site, types).Convert(); }

}  // namespace ingot::formats::mlir
