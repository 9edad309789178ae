// Choosing some of a list.
#pragma once

#include <algorithm>

#include "transforms/transforms.h"

namespace ingot::transforms {

template <class T>
std::vector<T> Sublist(const std::vector<T>& all, size_t first, size_t count) {
  const auto part = all.begin() + static_cast<int64>(first);
  return {part, part + static_cast<int64>(count)};
}
template <class T>
std::vector<T> After(const std::vector<T>& all, size_t first) {
  return Sublist(all, first, all.size() - first);
}

template <class T>
std::vector<T> Chosen(const std::vector<T>& all, const Mask& mask) {
  std::vector<T> chosen;
  for (size_t i = 0; i < all.size(); ++i) {
    if (mask[i]) chosen.push_back(all[i]);
  }
  return chosen;
}
// The inverse: `all` with its chosen entries replaced. By default the others are null.
template <class T>
std::vector<T> Placed(const std::vector<T>& chosen, const Mask& mask, std::vector<T> all = {}) {
  all.resize(mask.size());
  for (size_t i = 0, next = 0; i < mask.size(); ++i) {
    if (mask[i]) all[i] = chosen[next++];
  }
  return all;
}

inline bool Any(const Mask& mask) { return std::ranges::find(mask, true) != mask.end(); }

inline Mask Both(Mask a, const Mask& b) {
  for (size_t i = 0; i < a.size(); ++i) a[i] = a[i] && b[i];
  return a;
}

inline Mask Either(Mask a, const Mask& b) {
  for (size_t i = 0; i < a.size(); ++i) a[i] = a[i] || b[i];
  return a;
}

inline Mask Inverted(Mask mask) {
  mask.flip();
  return mask;
}

}  // namespace ingot::transforms
