#include "formats/mlir/operations.h"

#include <cmath>
#include <unordered_map>

#include "formats/checks.h"
#include "formats/host_calls.h"
#include "formats/mlir/custom_calls.h"
#include "formats/scanner.h"
#include "formats/spellings.h"
#include "ops/compositions.h"
#include "ops/precision.h"
#include "ops/ragged_dot.h"

namespace ingot::formats::mlir {
namespace {

using ir::Op;
using ir::Value;
using ir::Values;

const Shape& ResultShape(const Site& s, size_t index = 0) {
  if (index >= s.results.size()) Fail("it is declared with {} results, expected more", s.results.size());
  if (s.results[index]->is_tuple()) Fail("expected an array as the result, found {}", ToString(*s.results[index]));
  return *s.results[index];
}

int64 Integer(const Site& s, std::string_view key) { return s.attributes.At(key).AsInteger(); }
Dims Integers(const Site& s, std::string_view key) { return s.attributes.At(key).AsIntegers(); }

template <class Enum>
Enum Enumeration(const Site& s, std::string_view key, Spellings spellings) {
  return FromSpelling<Enum>(spellings, s.attributes.At(key).AsString());
}

// The value of an operand that a dynamic_* operation has in place of an attribute.
Dims ConstantOperand(const Site& s, size_t index) {
  if (s.constants[index] == nullptr) Unsupported("operand {} gives a shape, so it must be a constant", index);
  return s.constants[index]->AsIntegers();
}

// A static type of the result says all that such an operand could.
Shape ShapeFromOperand(const Site& s, size_t index) {
  const Shape& declared = ResultShape(s);
  if (s.constants[index] == nullptr && !HasOpenSizes(declared)) return declared;
  Shape shape = ArrayShape(declared.element_type(), ConstantOperand(s, index));
  ValidateShape(shape);
  if (!Fits(shape, declared))
    Fail("operand {} does not hold the dimensions of the result, {}", index, ToString(declared));
  return shape;
}

// An op with the site's first `count` operands, or with all of them.
Values Emit(Site& s, Op op, ir::Attributes attributes = {}, size_t count = SIZE_MAX) {
  if (count < s.operands.size()) s.operands.resize(count);
  return {s.b.Emit(op, s.operands, std::move(attributes), s.regions)};
}

// An op with `count` results.
Values EmitSeveral(Site& s, Op op, ir::Attributes attributes, size_t count) {
  return s.b.Unpack(s.b.Emit(op, s.operands, std::move(attributes), s.regions), static_cast<int64>(count));
}

Values Reduction(Site& s, Op op, ir::Attributes attributes) {
  for (size_t i = 0; i < s.operands.size(); ++i) Promote(s, i, i);
  return EmitSeveral(s, op, std::move(attributes), s.operands.size() / 2);
}

Dims PerDimension(const Site& s, std::string_view key, size_t count, int64 fallback) {
  Dims values = s.attributes.IntegersOr(key);
  if (values.empty()) values.assign(count, fallback);
  if (values.size() != count) Fail("the attribute '{}' has {} values, expected {}", key, values.size(), count);
  return values;
}

ir::Window WindowOf(const Site& s, const Dims& sizes, const Dims& padding, std::string_view base_key,
                    std::string_view dilation_key) {
  const size_t rank = sizes.size();
  if (padding.size() != 2 * rank) Fail("the padding has {} values, expected {}", padding.size(), 2 * rank);
  const Dims strides = PerDimension(s, "window_strides", rank, 1);
  const Dims base_dilations = PerDimension(s, base_key, rank, 1);
  const Dims dilations = PerDimension(s, dilation_key, rank, 1);
  const Dims reversals = PerDimension(s, "window_reversal", rank, 0);
  ir::Window window;
  for (size_t i = 0; i < rank; ++i) {
    window.push_back(
        {sizes[i], strides[i], padding[2 * i], padding[2 * i + 1], dilations[i], base_dilations[i], reversals[i] != 0});
  }
  return window;
}

ir::Window PoolingWindow(const Site& s) {
  const size_t rank = s.operands[0]->rank();
  return WindowOf(s, PerDimension(s, "window_dimensions", rank, 1), PerDimension(s, "padding", 2 * rank, 0),
                  "base_dilations", "window_dilations");
}

// A precision must be given and below the highest.
bool AllowsTf32(const Attribute& attributes) {
  const Attribute* precisions = attributes.Find("precision_config");
  const auto is_reduced = [](const Attribute& precision) {
    return precision.text == "DEFAULT" || precision.text == "HIGH";
  };
  return precisions != nullptr && !precisions->items.empty() && std::ranges::all_of(precisions->items, is_reduced);
}

Values ConvertConvolution(Site& s) {
  const Attribute& numbers = s.attributes.At("dimension_numbers");
  const auto dimensions = [&](std::string_view array, std::string_view first, std::string_view second) {
    return Joined(Dims{numbers.At(fmt::format("{}_{}_dimension", array, first)).AsInteger(),
                       numbers.At(fmt::format("{}_{}_dimension", array, second)).AsInteger()},
                  numbers.IntegersOr(fmt::format("{}_spatial_dimensions", array)));
  };
  ir::ConvolutionSpec spec{.input = dimensions("input", "batch", "feature"),
                           .kernel = dimensions("kernel", "output_feature", "input_feature"),
                           .output = dimensions("output", "batch", "feature"),
                           .feature_groups = s.attributes.IntegerOr("feature_group_count", 1),
                           .batch_groups = s.attributes.IntegerOr("batch_group_count", 1),
                           .result_type = ResultShape(s).element_type(),
                           .allows_tf32 = AllowsTf32(s.attributes)};
  const size_t rank = spec.kernel.size() - 2;
  const Dims padding = s.operands.size() == 3 ? ConstantOperand(s, 2) : PerDimension(s, "padding", 2 * rank, 0);
  spec.window = WindowOf(s, Dims(rank, 1), padding, "lhs_dilation", "rhs_dilation");
  return {ops::Convolution(s.b, s.operands[0], s.operands[1], std::move(spec))};
}

ir::DotSpec DotSpecOf(Site& s, const Attribute& numbers) {
  return {numbers.IntegersOr("lhs_batching_dimensions"), numbers.IntegersOr("rhs_batching_dimensions"),
          numbers.IntegersOr("lhs_contracting_dimensions"), numbers.IntegersOr("rhs_contracting_dimensions"),
          ResultShape(s).element_type()};
}

Values ConvertRaggedDot(Site& s) {
  const Attribute& numbers = s.attributes.At("ragged_dot_dimension_numbers");
  s.attributes.Find("precision_config");  // the products are at full precision
  const ops::Exprs x = ops::ExprsOf(s.b, s.operands);
  return {ops::RaggedDot(x[0], x[1], x[2], DotSpecOf(s, numbers), numbers.IntegersOr("lhs_ragged_dimensions"),
                         numbers.IntegersOr("rhs_group_dimensions"))};
}

Values ConvertDotGeneral(Site& s) {
  for (const char* key : {"block_scaling_config", "sparsity_config"}) {
    const Attribute* config = s.attributes.Find(key);
    if (config != nullptr && (config->kind != Attribute::Kind::kList || !config->items.empty()))
      Unsupported("a {} is not supported", key);
  }
  ir::DotSpec spec = DotSpecOf(s, s.attributes.At("dot_dimension_numbers"));
  spec.allows_tf32 = AllowsTf32(s.attributes);
  const Attribute* structure = s.attributes.Find("algorithm");
  const Attribute& fields = structure != nullptr ? *structure : s.attributes;  // bytecode has them among the rest
  ops::DotAlgorithm algorithm{.accumulator = fields.StringOr("accumulation_type")};
  if (algorithm.accumulator.empty()) return {ops::Dot(s.b, s.operands[0], s.operands[1], spec)};
  // Several products of an operand's parts approximate the product of the whole, which is computed instead.
  if (fields.IntegerOr("num_primitive_operations", 1) == 1) {
    algorithm.lhs = fields.StringOr("lhs_precision_type");
    algorithm.rhs = fields.StringOr("rhs_precision_type");
  }
  return {ops::DotByAlgorithm(s.b, s.operands[0], s.operands[1], spec, algorithm)};
}

Values ConvertDot(Site& s) {
  return {ops::Dot(s.b, s.operands[0], s.operands[1],
                   {{}, {}, {s.operands[0]->rank() - 1}, {0}, ResultShape(s).element_type()})};
}

Values ConvertGather(Site& s) {
  const Attribute& numbers = s.attributes.At("dimension_numbers");
  return Emit(
      s, Op::kGather,
      ir::IndexingSpec{numbers.IntegersOr("offset_dims"), numbers.IntegersOr("collapsed_slice_dims"),
                       numbers.IntegersOr("operand_batching_dims"), numbers.IntegersOr("start_indices_batching_dims"),
                       numbers.IntegersOr("start_index_map"), numbers.IntegerOr("index_vector_dim", 0),
                       s.operands.size() == 3 ? ConstantOperand(s, 2) : Integers(s, "slice_sizes")},
      2);
}

// JAX writes a slice at a computed position with limits that are its starts plus its sizes.
Values ConvertRealDynamicSlice(Site& s) {
  const Value starts = s.operands[1];
  const Value limits = s.operands[2];
  const bool has_sizes =
      limits->op == Op::kAdd && limits->operands[0] == starts && limits->operands[1]->op == Op::kConstant;
  if (s.constants[1] != nullptr || !has_sizes || starts->rank() != 1 ||
      ConstantOperand(s, 3) != Dims(starts->size(), 1))
    return Emit(s, Op::kSlice, ir::SliceSpec{ConstantOperand(s, 1), ConstantOperand(s, 2), ConstantOperand(s, 3)}, 1);
  Dims sizes;
  s.operands.resize(1);
  for (int64 d = 0; d < starts->size(); ++d) {
    sizes.push_back(ElementAsInteger(*limits->operands[1]->Get<ir::ConstantValue>().literal, d));
    s.operands.push_back(s.b.Reshape(s.b.SliceInDim(starts, 0, d, d + 1), {}));
  }
  return Emit(s, Op::kDynamicSlice, sizes);
}

Values ConvertScatter(Site& s) {
  const Attribute& numbers = s.attributes.At("scatter_dimension_numbers");
  const size_t count = (s.operands.size() - 1) / 2;
  for (size_t i = 0; i < count; ++i) {
    Promote(s, i, i);
    Promote(s, count + 1 + i, i);
  }
  return EmitSeveral(
      s, Op::kScatter,
      ir::IndexingSpec{numbers.IntegersOr("update_window_dims"), numbers.IntegersOr("inserted_window_dims"),
                       numbers.IntegersOr("input_batching_dims"), numbers.IntegersOr("scatter_indices_batching_dims"),
                       numbers.IntegersOr("scatter_dims_to_operand_dims"), numbers.IntegerOr("index_vector_dim", 0)},
      count);
}

Values ConvertSelectAndScatter(Site& s) {
  Promote(s, 1, 0);
  Promote(s, 2, 0);
  return Emit(s, Op::kSelectAndScatter, PoolingWindow(s));
}

Values ConvertSort(Site& s) {
  const int64 dimension = s.attributes.IntegerOr("dimension", -1);
  return EmitSeveral(s, Op::kSort, dimension < 0 ? dimension + s.operands[0]->rank() : dimension, s.operands.size());
}

Values ConvertCompare(Site& s) {
  const std::string as = s.attributes.StringOr("compare_type");
  const PrimitiveType type = s.operands[0]->type();
  if (IsInteger(type) && (as == "SIGNED" || as == "UNSIGNED") && IsSigned(type) != (as == "SIGNED"))
    Fail("its compare_type is {}, but its operands are {}", as, InfoOf(type).name);
  const bool total_order = as == "TOTALORDER" && IsFloat(type);
  return Emit(s, Op::kCompare,
              ir::Comparison{Enumeration<ir::Direction>(s, "comparison_direction", kDirections), total_order});
}

Values ConvertSelect(Site& s) {
  s.operands[0] = ops::Stretch(s.b, s.operands[0], s.operands[1]);
  return Emit(s, Op::kSelect);
}

Values ConvertBroadcastInDim(Site& s) {
  const Shape shape = s.operands.size() == 2 ? ShapeFromOperand(s, 1) : ResultShape(s);
  return Emit(s, Op::kBroadcast, ir::BroadcastSpec{shape.dimensions(), Integers(s, "broadcast_dimensions")}, 1);
}

Values ConvertBroadcast(Site& s) {
  const Dims leading = Integers(s, "broadcast_sizes");
  const Value x = s.operands[0];
  return Emit(s, Op::kBroadcast,
              ir::BroadcastSpec{Joined(leading, x->dims()), Sequence(x->rank(), std::ssize(leading))});
}

Values ConvertIota(Site& s) {
  const Shape shape = s.operands.empty() ? ResultShape(s) : ShapeFromOperand(s, 0);
  return Emit(s, Op::kIota, ir::IotaSpec{shape, Integer(s, "iota_dimension")}, 0);
}

Values ConvertTriangularSolve(Site& s) {
  return Emit(s, Op::kTriangularSolve,
              ir::MatrixSpec{Integer(s, "lower") != 0, Integer(s, "left_side") != 0, Integer(s, "unit_diagonal") != 0,
                             Enumeration<ir::Transposition>(s, "transpose_a", kTranspositions)});
}

Values ConvertRng(Site& s) {
  const auto distribution = Enumeration<ir::Distribution>(s, "rng_distribution", kStablehloDistributions);
  return Emit(s, Op::kRng, ir::RngSpec{distribution, ShapeFromOperand(s, 2)}, 2);
}

Values ConvertRngBits(Site& s) {
  const auto algorithm = Enumeration<ir::RngAlgorithm>(s, "rng_algorithm", kStablehloRngAlgorithms);
  return EmitSeveral(s, Op::kRngBits, ir::RngBitsSpec{algorithm, ResultShape(s, 1)}, 2);
}

Values ConvertBarrier(Site& s) {
  for (Value& operand : s.operands) operand = s.b.Unary(Op::kBarrier, operand);
  return s.operands;
}

Values ConvertConjugate(Site& s) {
  const Value x = s.operands[0];
  if (!IsComplex(x->type())) return {x};
  const Value real = s.b.Unary(Op::kReal, x);
  return {s.b.Binary(Op::kComplex, real, s.b.Unary(Op::kNeg, s.b.Unary(Op::kImag, x)))};
}

Values IsInfinite(Site& s, Value x, double infinity) {
  const Value wide = s.b.Convert(x, WorkingType(x->type()));  // some formats have no infinity
  return {s.b.Compare(ir::Direction::kEq, wide, s.b.FullLike(wide, infinity))};
}

Values ConvertInfeed(Site& s) {
  std::vector<Shape> shapes;
  for (size_t i = 0; i + 1 < s.results.size(); ++i) shapes.push_back(*s.results[i]);
  const Shape shape = ir::PackedShape(shapes);
  Values results = s.b.Unpack(Infeed(s.b, shape, s.attributes.StringOr("infeed_config")), std::ssize(shapes));
  results.push_back(ops::Token(s.b));
  return results;
}

Values ConvertOutfeed(Site& s) {
  s.operands.pop_back();
  Outfeed(s.b, s.b.Pack(s.operands), s.attributes.StringOr("outfeed_config"));
  return {ops::Token(s.b)};
}

Values EmitCheck(Site& s, std::string_view name, double tolerance) {
  if (s.operands.size() == 1) s.operands.push_back(ConstantFrom(s.b, s.attributes.At("value")));
  if (s.operands.size() != 2) Fail("it has {} operands, expected 2", s.operands.size());
  AddCheck(s.b, name, s.operands[0], s.operands[1], tolerance, s.op.place);
  return {};
}

double Epsilon(const Site& s) { return s.attributes.At("epsilon").AsFloat(); }

Values CheckEqual(Site& s) { return EmitCheck(s, kExpectEqual, 0); }

Values CheckAlmostEqual(Site& s) {
  const Attribute* tolerance = s.attributes.Find("tolerance");
  return EmitCheck(s, kExpectAlmostEqual, tolerance != nullptr ? tolerance->AsFloat() : 1e-4);
}

Values CheckClose(Site& s) {
  if (s.attributes.IntegerOr("min_ulp_difference", 0) != 0) Unsupported("a min_ulp_difference is not supported");
  return EmitCheck(s, kExpectClose, static_cast<double>(s.attributes.IntegerOr("max_ulp_difference", 1)));
}

// The element-wise operation that a custom call stands for, if any.
std::string_view OperationCalled(std::string_view target) {
  if (target == "mhlo.erf") return "chlo.erf";
  if (target == "mhlo.tan") return "chlo.tan";
  if (target == "cpu_lgamma_ffi") return "chlo.lgamma";
  if (target == "cpu_digamma_ffi") return "chlo.digamma";
  // The Python package calls these by their own names, where JAX would expand them or not send them at all.
  constexpr std::array<std::string_view, 9> kOwn = {"chlo.polygamma", "chlo.zeta",     "stablehlo.exp2",
                                                    "stablehlo.log2", "stablehlo.fma", "chlo.erfc",
                                                    "chlo.erf_inv",   "chlo.lgamma",   "chlo.digamma"};
  return std::ranges::count(kOwn, target) > 0 ? target : "";
}

// The calls that only shape-polymorphic exports have.
std::optional<Values> ConvertPolymorphicCall(Site& s, const std::string& target) {
  const size_t count = s.operands.size();
  const auto scalar = [&](size_t index) {
    if (s.operands[index]->size() != 1)
      Fail("operand {} is {}, expected a scalar", index, ToString(s.operands[index]->shape));
    return ConstantOperand(s, index)[0];
  };
  if (target == "shape_assertion" && count > 0) {
    std::string message = s.attributes.StringOr("error_message");
    if (scalar(0) != 0) return Values();
    for (size_t i = 1; i < count; ++i) {
      const std::string mark = fmt::format("{{{}}}", i - 1);
      for (size_t at = 0; (at = message.find(mark, at)) != std::string::npos;)
        message.replace(at, mark.size(), std::to_string(scalar(i)));
    }
    Fail("{}", message);
  }
  if (target == "stablehlo.dynamic_top_k" && count == 2) {
    const int64 k = scalar(1);
    s.operands.pop_back();
    return EmitSeveral(s, Op::kTopK, k, 2);
  }
  if (target == "stablehlo.dynamic_rng_bit_generator" && count == 2) {
    const auto algorithm = Enumeration<ir::RngAlgorithm>(s, "rng_algorithm", kStablehloRngAlgorithms);
    const Shape shape = ArrayShape(ResultShape(s, 1).element_type(), ConstantOperand(s, 1));
    s.operands.pop_back();
    return EmitSeveral(s, Op::kRngBits, ir::RngBitsSpec{algorithm, shape}, 2);
  }
  if (target != "stablehlo.dynamic_reduce_window" || count < 7 || s.regions.size() != 1) return std::nullopt;
  Attribute window = Attribute::Dictionary();
  size_t next = count - 5;
  for (const char* key : {"window_dimensions", "window_strides", "base_dilations", "window_dilations", "padding"})
    window.Set(key, Attribute::List(ConstantOperand(s, next++)));
  s.operands.resize(count - 5);
  Site fixed{s.b, s.op, window, s.operands, s.constants, s.regions, s.results, s.devices};
  return Reduction(fixed, Op::kReduceWindow, PoolingWindow(fixed));
}

Values ConvertCustomCall(Site& s) {
  const std::string& target = s.attributes.At("call_target_name").AsString();
  if (s.devices.partitions() > 1 && target.starts_with("SPMD"))
    Unsupported("GSPMD's shardings are not supported: leave jax_use_shardy_partitioner on");
  if (IsAnnotation(target)) return s.operands;
  if (target == "control_dep" && s.results.empty()) return {};  // it orders work that has no effects
  if (std::optional<Values> results = ConvertPolymorphicCall(s, target)) return *std::move(results);
  if (std::optional<Values> results = ConvertFactorization(s, target)) return *std::move(results);
  if (target == kPythonCall || (target == ir::kKeepAlive && s.results.empty())) return KeepCustomCall(s, target);
  if (target == kExpectEqual) return EmitCheck(s, target, 0);
  if (target == kExpectClose) return EmitCheck(s, target, 3);
  if (target == kExpectAlmostEqual) return EmitCheck(s, target, 1e-3);
  if (target == "stablehlo.dynamic_approx_top_k" && s.operands.size() >= 3) s.operands.pop_back();
  if ((target == "ApproxTopK" || target == "stablehlo.dynamic_approx_top_k") && s.operands.size() >= 2 &&
      s.regions.size() == 1) {  // computed exactly
    const int64 dimension = s.attributes.At("mhlo.backend_config").At("reduction_dim").AsInteger();
    const Shape& result = ResultShape(s);
    if (dimension < 0 || dimension >= result.rank()) Fail("{} has no dimension {}", ToString(result), dimension);
    s.operands.resize(s.operands.size() / 2);  // the rest are initial values
    return ops::SortedPrefix(s.b, s.operands, dimension, result.dimensions()[dimension], s.regions[0]);
  }
  // Older versions of JAX export the operations that only MHLO had as custom calls.
  if (target == "mhlo.topk" && s.operands.size() == 1 && ResultShape(s).rank() > 0) {
    return EmitSeveral(s, Op::kTopK, ResultShape(s).dimensions().back(), 2);
  }
  if (const std::string_view operation = OperationCalled(target); !operation.empty())
    return ConvertOperation(operation, s);
  if (s.calls == CustomCalls::kRefuse || !s.regions.empty()) RefuseCustomCall(target);
  return KeepCustomCall(s, target);
}

struct Rule {
  int min_operands;
  int max_operands;
  Values (*convert)(Site&);
  int regions = 0;
  Op plain = Op::kAbs;  // without a function: the op, which takes the operands as they are
};

constexpr int kAny = std::numeric_limits<int>::max();

std::unordered_map<std::string_view, Rule> MakeRules() {
  const auto constant = [](Site& s) { return Values{ConstantFrom(s.b, s.attributes.At("value"))}; };
  const auto token = [](Site& s) { return Values{ops::Token(s.b)}; };
  std::unordered_map<std::string_view, Rule> rules = {
      {"stablehlo.constant", {0, 0, constant}},
      {"chlo.constant", {0, 0, constant}},
      {"arith.constant", {0, 0, constant}},
      {"stablehlo.iota", {0, 0, ConvertIota}},
      {"stablehlo.dynamic_iota", {1, 1, ConvertIota}},

      {"stablehlo.compare", {2, 2, ConvertCompare}},
      {"stablehlo.select", {3, 3, ConvertSelect}},
      {"stablehlo.clamp",
       {3, 3, [](Site& s) { return Values{ops::HloClamp(s.b, s.operands[0], s.operands[1], s.operands[2])}; }}},
      {"stablehlo.convert",
       {1, 1, [](Site& s) { return Values{s.b.Convert(s.operands[0], ResultShape(s).element_type())}; }}},
      {"stablehlo.bitcast_convert",
       {1, 1, [](Site& s) { return Emit(s, Op::kBitcast, ResultShape(s).element_type()); }}},
      {"stablehlo.reduce_precision",
       {1, 1,
        [](Site& s) {
          return Emit(s, Op::kReducePrecision, ir::Precision{Integer(s, "exponent_bits"), Integer(s, "mantissa_bits")});
        }}},
      {"stablehlo.async_start",
       {1, kAny, [](Site& s) { return Values{s.b.Emit(Op::kCall, s.operands, {}, s.regions)}; }, 1}},
      {"stablehlo.async_done", {1, 1, [](Site& s) { return s.b.Unpack(s.operands[0], std::ssize(s.results)); }}},
      {"chlo.ragged_dot", {3, 3, ConvertRaggedDot}},
      {"stablehlo.exp2", {1, 1, [](Site& s) { return Values{ops::Exp2(s.b, s.operands[0])}; }}},
      {"stablehlo.log2", {1, 1, [](Site& s) { return Values{ops::Log2(s.b, s.operands[0])}; }}},
      {"stablehlo.erf", {1, 1, nullptr, 0, Op::kErf}},  // MHLO's, as is copy, which TensorFlow leaves in
      {"chlo.tan", {1, 1, nullptr, 0, Op::kTan}},
      {"chlo.square", {1, 1, [](Site& s) { return Values{s.b.Binary(Op::kMul, s.operands[0], s.operands[0])}; }}},
      {"chlo.conj", {1, 1, ConvertConjugate}},
      {"chlo.is_inf", {1, 1, [](Site& s) { return IsInfinite(s, s.b.Unary(Op::kAbs, s.operands[0]), INFINITY); }}},
      {"chlo.is_pos_inf", {1, 1, [](Site& s) { return IsInfinite(s, s.operands[0], INFINITY); }}},
      {"chlo.is_neg_inf", {1, 1, [](Site& s) { return IsInfinite(s, s.operands[0], -INFINITY); }}},

      {"stablehlo.broadcast", {1, 1, ConvertBroadcast}},
      {"stablehlo.broadcast_in_dim", {1, 1, ConvertBroadcastInDim}},
      {"stablehlo.dynamic_broadcast_in_dim", {2, 2, ConvertBroadcastInDim}},
      {"stablehlo.reshape", {1, 1, [](Site& s) { return Emit(s, Op::kReshape, ResultShape(s).dimensions()); }}},
      {"stablehlo.dynamic_reshape",
       {2, 2, [](Site& s) { return Emit(s, Op::kReshape, ShapeFromOperand(s, 1).dimensions(), 1); }}},
      {"stablehlo.transpose", {1, 1, [](Site& s) { return Emit(s, Op::kTranspose, Integers(s, "permutation")); }}},
      {"stablehlo.reverse", {1, 1, [](Site& s) { return Emit(s, Op::kReverse, Integers(s, "dimensions")); }}},
      {"stablehlo.concatenate", {1, kAny, [](Site& s) { return Emit(s, Op::kConcatenate, Integer(s, "dimension")); }}},
      {"stablehlo.slice",
       {1, 1,
        [](Site& s) {
          return Emit(
              s, Op::kSlice,
              ir::SliceSpec{Integers(s, "start_indices"), Integers(s, "limit_indices"), Integers(s, "strides")});
        }}},
      {"stablehlo.real_dynamic_slice", {4, 4, ConvertRealDynamicSlice}},
      {"stablehlo.pad",
       {2, 2,
        [](Site& s) {
          return Emit(s, Op::kPad,
                      ir::PadSpec{Integers(s, "edge_padding_low"), Integers(s, "edge_padding_high"),
                                  Integers(s, "interior_padding")});
        }}},
      {"stablehlo.dynamic_pad",
       {5, 5,
        [](Site& s) {
          return Emit(s, Op::kPad, ir::PadSpec{ConstantOperand(s, 2), ConstantOperand(s, 3), ConstantOperand(s, 4)}, 2);
        }}},
      {"stablehlo.dynamic_slice",
       {1, kAny, [](Site& s) { return Emit(s, Op::kDynamicSlice, Integers(s, "slice_sizes")); }}},
      {"stablehlo.dynamic_update_slice", {2, kAny, nullptr, 0, Op::kDynamicUpdateSlice}},
      {"stablehlo.gather", {2, 2, ConvertGather}},
      {"stablehlo.dynamic_gather", {3, 3, ConvertGather}},
      {"stablehlo.scatter", {3, kAny, ConvertScatter, 1}},
      {"stablehlo.get_dimension_size",
       {1, 1, [](Site& s) { return Values{ops::DimensionSize(s.b, s.operands[0], Integer(s, "dimension"))}; }}},
      {"stablehlo.set_dimension_size",
       {2, 2,
        [](Site& s) { return Values{ops::SetDimensionSize(s.operands[0], s.operands[1], Integer(s, "dimension"))}; }}},

      {"stablehlo.dot", {2, 2, ConvertDot}},
      {"stablehlo.dot_general", {2, 2, ConvertDotGeneral}},
      {"stablehlo.convolution", {2, 2, ConvertConvolution}},
      {"stablehlo.dynamic_conv", {3, 3, ConvertConvolution}},
      {"stablehlo.reduce", {2, kAny, [](Site& s) { return Reduction(s, Op::kReduce, Integers(s, "dimensions")); }, 1}},
      {"stablehlo.reduce_window",
       {2, kAny, [](Site& s) { return Reduction(s, Op::kReduceWindow, PoolingWindow(s)); }, 1}},
      {"stablehlo.select_and_scatter", {3, 3, ConvertSelectAndScatter, 2}},
      {"stablehlo.sort", {1, kAny, ConvertSort, 1}},
      {"chlo.top_k", {1, 1, [](Site& s) { return EmitSeveral(s, Op::kTopK, Integer(s, "k"), 2); }}},
      {"stablehlo.fft",
       {1, 1,
        [](Site& s) {
          return Emit(s, Op::kFft,
                      ir::FftSpec{Enumeration<ir::FftKind>(s, "fft_type", kFftKinds), Integers(s, "fft_length")});
        }}},
      {"stablehlo.cholesky",
       {1, 1, [](Site& s) { return Emit(s, Op::kCholesky, ir::MatrixSpec{s.attributes.IntegerOr("lower", 0) != 0}); }}},
      {"stablehlo.triangular_solve", {2, 2, ConvertTriangularSolve}},
      {"stablehlo.rng", {3, 3, ConvertRng}},
      {"stablehlo.rng_bit_generator", {1, 1, ConvertRngBits}},
      {"stablehlo.batch_norm_inference",
       {5, 5,
        [](Site& s) {
          return Values{ops::BatchNormInference(s.b, s.operands, Epsilon(s), Integer(s, "feature_index"))};
        }}},
      {"stablehlo.batch_norm_training",
       {3, 3,
        [](Site& s) { return ops::BatchNormTraining(s.b, s.operands, Epsilon(s), Integer(s, "feature_index")); }}},
      {"stablehlo.batch_norm_grad",
       {5, 5,
        [](Site& s) { return ops::BatchNormGradient(s.b, s.operands, Epsilon(s), Integer(s, "feature_index")); }}},

      {"stablehlo.copy", {1, 1, [](Site& s) { return s.operands; }}},
      {"stablehlo.tuple", {0, kAny, nullptr, 0, Op::kTuple}},
      {"stablehlo.get_tuple_element",
       {1, 1, [](Site& s) { return Emit(s, Op::kGetTupleElement, Integer(s, "index")); }}},
      {"stablehlo.optimization_barrier", {0, kAny, ConvertBarrier}},
      {"stablehlo.after_all", {0, kAny, token}},
      {"stablehlo.create_token", {0, 0, token}},
      {"stablehlo.infeed", {1, 1, ConvertInfeed}},
      {"stablehlo.outfeed", {1, kAny, ConvertOutfeed}},
      {"stablehlo.custom_call", {0, kAny, ConvertCustomCall}},

      {"stablehlo.all_reduce", {1, kAny, ConvertCollective, 1}},
      {"stablehlo.all_gather", {1, kAny, ConvertCollective}},
      {"stablehlo.reduce_scatter", {1, 1, ConvertCollective, 1}},
      {"stablehlo.all_to_all", {1, kAny, ConvertCollective}},
      {"stablehlo.collective_permute", {1, 1, ConvertCollective}},
      {"stablehlo.collective_broadcast",
       {1, 1,
        [](Site& s) {
          s.attributes.Find("has_dynamic_root");  // which would be a second operand
          return ConvertCollective(s);
        }}},
      {"stablehlo.replica_id", {0, 0, ConvertDeviceId}},
      {"stablehlo.partition_id", {0, 0, ConvertDeviceId}},
      {"sdy.sharding_constraint", {1, 1, ConvertShardingConstraint}},
      {"sdy.reshard", {1, 1, ConvertShardingConstraint}},
      {"sdy.sharding_group", {1, 1, [](Site&) { return Values{}; }}},

      {"check.expect_eq", {2, 2, CheckEqual}},
      {"check.expect_eq_const", {1, 1, CheckEqual}},
      {"check.expect_almost_eq", {2, 2, CheckAlmostEqual}},
      {"check.expect_almost_eq_const", {1, 1, CheckAlmostEqual}},
      {"check.expect_close", {2, 2, CheckClose}},
  };
  for (const ir::OpInfo& info : ir::AllOps()) {
    if (ir::IsElementwise(info.op))
      rules.try_emplace(info.stablehlo_name, Rule{info.arity, info.arity, nullptr, 0, info.op});
  }
  return rules;
}

const Rule* FindRule(std::string_view name) {
  static const std::unordered_map<std::string_view, Rule> rules = MakeRules();
  const auto found = rules.find(name);
  return found == rules.end() ? nullptr : &found->second;
}

}  // namespace

Value ConstantFrom(ir::Builder& b, const Attribute& elements) {
  if (elements.kind != Attribute::Kind::kElements) Fail("expected dense<...> as the value");
  const Value value = b.Emit(Op::kConstant, {}, ir::ConstantValue{elements.elements});
  return value->shape == *elements.shape ? value : b.Broadcast(value, elements.shape->dimensions());
}

void Promote(Site& s, size_t operand, size_t parameter) {
  const Values& parameters = s.regions.back()->parameters();
  if (parameter >= parameters.size() || parameters[parameter]->shape.is_tuple()) return;
  const TypeInfo& from = InfoOf(s.operands[operand]->type());
  const TypeInfo& to = InfoOf(parameters[parameter]->type());
  const bool same_kind = from.kind == to.kind || (IsInteger(from.type) && IsInteger(to.type));
  if (same_kind && from.bits <= to.bits) s.operands[operand] = s.b.Convert(s.operands[operand], to.type);
}

bool IsConvertible(std::string_view name) { return FindRule(name) != nullptr; }

void RequireKnownOperation(std::string_view name) {
  const bool quantizes = name == "stablehlo.uniform_quantize" || name == "stablehlo.uniform_dequantize";
  if (!IsConvertible(name) && !quantizes && name != "func.call" && name != "func.return" &&
      name != "stablehlo.composite") {
    RefuseOperation(name.substr(name.find('.') + 1));
  }
}

Values ConvertOperation(std::string_view name, Site& site) {
  const Rule* rule = FindRule(name);
  if (rule == nullptr) RefuseOperation(name.substr(name.find('.') + 1));
  const int64 count = std::ssize(site.operands);
  if (count < rule->min_operands || count > rule->max_operands) {
    Fail("it has {} operands, expected {}{}", count, rule->max_operands == kAny ? "at least " : "", rule->min_operands);
  }
  if (std::ssize(site.op.regions) != rule->regions) {
    Fail("it has {} regions, expected {}", site.op.regions.size(), rule->regions);
  }
  const auto convert = [&] { return rule->convert != nullptr ? rule->convert(site) : Emit(site, rule->plain); };
  const Attribute* asked = count == 1 ? site.attributes.Find("result_accuracy") : nullptr;
  const std::string mode = asked != nullptr ? asked->StringOr("mode", "DEFAULT") : "DEFAULT";
  if (mode == "DEFAULT") return convert();
  const Attribute* relative = asked->Find("rtol");
  const ops::Accuracy accuracy{relative != nullptr ? relative->AsFloat() : 0, asked->IntegerOr("ulps", 0),
                               mode != "HIGHEST"};
  return {ops::WithAccuracy(site.b, name.substr(name.find('.') + 1), site.operands[0], accuracy, [&](Value x) {
    site.operands[0] = x;
    return convert().at(0);
  })};
}

void RefuseUnreadAttributes(const Operation& op) {
  // Promises and hints, which cannot change a result, and what the shapes say too.
  constexpr std::string_view kHarmless[] = {"arg_attrs",
                                            "channel_handle",
                                            "channel_id",
                                            "composite_attributes",
                                            "decomposition",
                                            "indices_are_sorted",
                                            "is_stable",
                                            "known_expanding_dimensions",
                                            "known_nonexpanding_dimensions",
                                            "layout",
                                            "name",
                                            "no_inline",
                                            "precision_config",
                                            "res_attrs",
                                            "result_layout",
                                            "source_layout",
                                            "split_count",
                                            "unique_indices",
                                            "use_global_device_ids",
                                            "version",
                                            "xla_shape"};
  // A custom call's are its target's, and Shardy only says where arrays live.
  if (op.name == "stablehlo.custom_call" || op.name.starts_with("sdy.")) return;
  const auto check = [&](const Attribute& item) {
    // MLIR lets any tool drop an attribute that has a dialect's prefix, and XLA's own notes start with an underscore.
    if (item.was_found || item.name.find('.') != std::string::npos || item.name.starts_with('_') ||
        std::ranges::count(kHarmless, item.name) > 0 || (op.name == "stablehlo.map" && item.name == "dimensions"))
      return;
    Unsupported("the attribute '{}' is not supported, and might change the result", Excerpt(item.name));
  };
  for (const Attribute& item : op.attributes.items) {
    check(item);
    if (item.name.ends_with("dimension_numbers")) std::ranges::for_each(item.items, check);
  }
}

}  // namespace ingot::formats::mlir
