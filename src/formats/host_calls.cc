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

bool IsAnnotation(std::string_view target) {
  return target == "Sharding" || target == "LayoutConstraint" || target == "annotate_device_placement" ||
         target == "SPMDFullToShardShape" || target == "SPMDShardToFullShape" || target.starts_with("xla.sdy.Func");
}

Value CustomCall(ir::Builder& b, ir::HostCallSite site, const Values& operands, bool is_row_major) {
  // No application could be expected to supply what belongs to JAX's or XLA's own runtime.
  for (const std::string_view prefix :
       {"lapack_", "blas_", "cusolver", "cublas", "__cu", "xla_", "xla.", "mhlo.", "stablehlo."}) {
    if (site.name.starts_with(prefix)) RefuseCustomCall(site.name);
  }
  if (!is_row_major) Unsupported("the custom call '{}' wants arrays that are not row-major", Excerpt(site.name));
  site.operand_shapes = ir::ShapesOf(operands);
  CheckResultIsWritten(site);
  return b.Emit(Op::kHostCall, operands, ir::HostCallSpec{site, site.result_shape});
}

void RefuseCustomCall(std::string_view target) {
  if (target.starts_with("lapack_") || target.starts_with("blas_")) {
    Unsupported(
        "the custom call '{}' belongs to JAX's own CPU runtime. Export the program for the platform 'ingot' instead: "
        "jax.export.export(f, platforms=['ingot'])",
        Excerpt(target));
  }
  Unsupported("the custom call '{}' is not supported: it names code of another platform, outside the program",
              Excerpt(target));
}

}  // namespace ingot::formats
