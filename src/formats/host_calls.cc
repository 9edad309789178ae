#include "formats/host_calls.h"

#include "base/error.h"
#include "formats/scanner.h"

namespace ingot::formats {

using ir::Op;
using ir::Value;
using ir::Values;

void CheckResultIsWritten(const ir::HostCallSite& site) {
  const bool only_reads =
      site.kind == ir::HostCallKind::kOutfeed || site.kind == ir::HostCallKind::kTrace || DoesNothing(site);
  if (site.kind == ir::HostCallKind::kAssert &&
      (site.operand_shapes != std::vector{ArrayShape(PRED)} || ByteSize(site.result_shape) > 0))
    Fail("an assertion takes one pred[], and gives nothing");
  if (only_reads && ByteSize(site.result_shape) > 0)
    Fail("it gives no result, but declares {}", ToString(site.result_shape));
}

Value Infeed(ir::Builder& b, const Shape& shape, std::string config) {
  const ir::HostCallSite site{.kind = ir::HostCallKind::kInfeed, .config = std::move(config), .result_shape = shape};
  return b.Emit(Op::kHostCall, {}, ir::HostCallSpec{site, shape});
}

void Outfeed(ir::Builder& b, Value data, std::string config) {
  const ir::HostCallSite site{
      .kind = ir::HostCallKind::kOutfeed, .config = std::move(config), .operand_shapes = {data->shape}};
  b.Emit(Op::kHostCall, {data}, ir::HostCallSpec{site, Shape()});
}

void AddAlias(ir::HostCallSite& site, const Dims& in_result, const Dims& in_operands) {
  // The part's shape, and how many arrays come before it.
  const auto follow = [](Shape shape, const Dims& path) {
    int64 before = 0;
    for (const int64 step : path) {
      if (step < 0 || step >= std::ssize(shape.tuple_shapes())) Fail("an alias names no part of {}", ToString(shape));
      for (int64 i = 0; i < step; ++i) before += std::ssize(Leaves(shape.tuple_shapes()[i]));
      shape = Shape(shape.tuple_shapes()[step]);
    }
    return std::pair(shape, before);
  };
  const auto [result, first_result] = follow(site.result_shape, in_result);
  const auto [operand, first_operand] = follow(ShapeUtil::MakeTupleShape(site.operand_shapes), in_operands);
  if (result != operand) Fail("an alias joins the result {} and the operand {}", ToString(result), ToString(operand));
  site.aliases.resize(Leaves(site.result_shape).size(), -1);
  for (int64 i = 0; i < std::ssize(Leaves(result)); ++i) {
    if (std::exchange(site.aliases[first_result + i], first_operand + i) >= 0) Fail("a result has two aliases");
  }
}

void CheckAliases(const ir::HostCallSite& site) {
  if (site.aliases.empty()) return;
  const std::vector<Shape> results = Leaves(site.result_shape);
  std::vector<Shape> operands = Leaves(ShapeUtil::MakeTupleShape(site.operand_shapes));
  if (site.aliases.size() != results.size())
    Fail("it has {} aliases for {} results", site.aliases.size(), results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const int64 operand = site.aliases[i];
    if (operand >= 0 && (operand >= std::ssize(operands) || std::exchange(operands[operand], Shape()) != results[i]))
      Fail("the alias of result {} is not an operand of its own with the shape {}", i, ToString(results[i]));
  }
}

bool IsAnnotation(std::string_view target) {
  return target == "Sharding" || target == "LayoutConstraint" || target == "annotate_device_placement" ||
         target == "SPMDFullToShardShape" || target == "SPMDShardToFullShape" || target.starts_with("xla.sdy.Func");
}

Value CustomCall(ir::Builder& b, const ir::HostCallSite& site, const Values& operands, bool is_row_major) {
  // No application could be expected to supply what belongs to JAX's or XLA's own runtime.
  for (const std::string_view prefix :
       {"lapack_", "blas_", "cusolver", "cublas", "__cu", "xla_", "xla.", "mhlo.", "stablehlo."}) {
    if (site.name.starts_with(prefix)) RefuseCustomCall(site.name);
  }
  if (!is_row_major) Unsupported("the custom call '{}' wants arrays that are not row-major", Excerpt(site.name));
  CheckAliases(site);
  CheckResultIsWritten(site);
  return b.Emit(Op::kHostCall, operands, ir::HostCallSpec{site, site.result_shape});
}

void RefuseOperation(std::string_view name) {
  for (const std::string_view prefix : {"all", "collective", "cross", "reduce_scatter", "reduce-scatter", "send",
                                        "recv", "manual_computation", "ragged-all"}) {
    if (name.starts_with(prefix)) Unsupported("this kind of communication between devices is not supported");
  }
  Unsupported("this operation is unknown or not supported");
}

void RefuseCustomCall(std::string_view target) {
  if (target.starts_with("lapack_") || target.starts_with("blas_")) {
    Unsupported(
        "the custom call '{}' is not one of the LAPACK calls that JAX makes today. Export the program for the platform "
        "'ingot' instead: "
        "jax.export.export(f, platforms=['ingot'])",
        Excerpt(target));
  }
  Unsupported("the custom call '{}' is not supported: it names code of another platform, outside the program",
              Excerpt(target));
}

}  // namespace ingot::formats
