#include "passes/lower/labelled.h"
#include "passes/lower/lower.h"

namespace ingot::passes {
namespace {

constexpr int64 kLargestExactFloat = int64{1} << 24;
// Below these, converting the operands and the result costs more than it saves.
constexpr int64 kMinSumInFloats = 32;
constexpr int64 kMinReuseInFloats = 8;
constexpr int64 kMaxPartsInFloats = 16;

bool HoldsBytes(ir::Value x) { return x->size() > 0 && IsInteger(x->type()) && InfoOf(x->type()).bits <= 8; }

int64 LargestMagnitude(ir::Value x) { return int64{1} << (InfoOf(x->type()).bits - (IsSigned(x->type()) ? 1 : 0)); }

}  // namespace

int64 PartsInFloats(ir::Value lhs, ir::Value rhs, const ir::DotSpec& spec) {
  if (!HoldsBytes(lhs) || !HoldsBytes(rhs) || !IsInteger(spec.result_type)) return 0;
  const Contraction c = Contraction::Of(lhs, rhs, spec);
  Dims sums = c.SizesOf(c.Summed());
  std::erase(sums, 1);
  const int64 length = Product(sums);
  const int64 reuse = Product(c.SizesOf(c.result)) * length / std::max(lhs->size(), rhs->size());
  if (length < kMinSumInFloats || reuse < kMinReuseInFloats) return 0;
  const int64 longest = kLargestExactFloat / LargestMagnitude(lhs) / LargestMagnitude(rhs);
  for (int64 parts = CeilDiv(length, longest); parts <= kMaxPartsInFloats; ++parts) {
    if (sums[0] % parts == 0) return parts;
  }
  return 0;
}

}  // namespace ingot::passes
