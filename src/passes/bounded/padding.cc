#include "passes/bounded/padding.h"

#include <algorithm>

namespace ingot::passes {
namespace {

// Calls `copy` with each run's offsets in the dense and the padded array, and its bytes.
template <class Copy>
void ForEachRun(const Padding& padding, const Dims& extents, const Copy& copy) {
  if (!padding.is_padded()) return copy(0, 0, padding.unit_bytes);
  Dims used;
  for (const Factor& factor : padding.factors)
    used.push_back(factor.extent == kFixed ? factor.size : extents[factor.extent]);
  const int64 run = used.back() * padding.unit_bytes;
  used.back() = 1;
  for (int64 number = 0, count = Product(used); number < count; ++number) {
    int64 offset = 0;
    for (int64 f = std::ssize(used) - 1, rest = number, stride = padding.unit_bytes; f >= 0; --f) {
      offset += rest % used[f] * stride;
      rest /= used[f];
      stride *= padding.factors[f].size;
    }
    copy(number * run, offset, run);
  }
}

}  // namespace

Factors Merged(const Factors& factors) {
  Factors merged;
  for (const Factor& factor : factors) {
    if (factor.extent == kFixed && !merged.empty() && merged.back().extent == kFixed) {
      merged.back().size *= factor.size;
    } else if (factor != Factor{1}) {
      merged.push_back(factor);
    }
  }
  return merged;
}

Padding::Padding(const Factors& all, PrimitiveType type) : factors(Merged(all)), unit_bytes(ByteWidth(type)) {
  if (factors.empty() || factors.back().extent != kFixed) return;
  unit_bytes *= factors.back().size;
  factors.pop_back();
}

int64 Padding::bytes() const {
  int64 bytes = unit_bytes;
  for (const Factor& factor : factors) bytes *= factor.size;
  return bytes;
}

void Padding::Pad(const Dims& extents, const void* dense, void* padded) const {
  ForEachRun(*this, extents, [&](int64 from, int64 to, int64 count) {
    std::copy_n(static_cast<const char*>(dense) + from, count, static_cast<char*>(padded) + to);
  });
}

void Padding::Unpad(const Dims& extents, const void* padded, void* dense) const {
  ForEachRun(*this, extents, [&](int64 to, int64 from, int64 count) {
    std::copy_n(static_cast<const char*>(padded) + from, count, static_cast<char*>(dense) + to);
  });
}

}  // namespace ingot::passes
