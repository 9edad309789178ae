// The caller's own arrays: which C++ types count as one, and where their elements are.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "ingot/literal.h"

namespace ingot {

template <class T>
concept Number = (std::is_arithmetic_v<T> && !std::is_same_v<T, long double>) ||
                 std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>;

template <class T>
concept WholeNumber = std::is_integral_v<T> && !std::is_same_v<T, bool>;

// A number, a vector or a matrix in someone else's memory. The sizes beyond its rank are 1.
struct ArrayView {
  const void* data;
  PrimitiveType type;
  int rank;
  int64 sizes[2];
  int64 strides[2];  // in elements
};

// A specialization makes a type usable wherever an array is given or taken. It has `Element`, `kIsWritable` and `View`.
// It may have `Resize`, for Tensor::As, and `kIsView`, if a temporary can be written to. A pointer has no
// specialization, since it knows no length.
template <class T>
struct HostArray;

template <class T>
concept IsHostArray = requires {
  typename HostArray<T>::Element;
};

namespace internal {

template <class T>
struct ContiguousArray {
  using Element = std::remove_const_t<T>;
  static constexpr bool kIsWritable = !std::is_const_v<T>;

  static ArrayView View(std::span<const T> all) {
    return {all.data(), PrimitiveTypeOf<Element>(), 1, {std::ssize(all), 1}, {1, 1}};
  }
};

}  // namespace internal

template <Number T>
struct HostArray<T> {
  using Element = T;
  static constexpr bool kIsWritable = true;

  static ArrayView View(const T& number) { return {&number, PrimitiveTypeOf<T>(), 0, {1, 1}, {1, 1}}; }
};

template <class T, size_t kSize>
requires Number<std::remove_const_t<T>>
struct HostArray<std::span<T, kSize>> : internal::ContiguousArray<T> {
  static constexpr bool kIsView = true;
};

template <Number T, size_t kSize>
struct HostArray<std::array<T, kSize>> : internal::ContiguousArray<T> {};

template <Number T, size_t kSize>
struct HostArray<T[kSize]> : internal::ContiguousArray<T> {};

template <Number T, class Allocator>
requires(!std::is_same_v<T, bool>) struct HostArray<std::vector<T, Allocator>> : internal::ContiguousArray<T> {
  static void Resize(std::vector<T, Allocator>& vector, const std::vector<int64>& dimensions) {
    size_t size = 1;
    for (const int64 each : dimensions) size *= each;
    vector.resize(size);
  }
};

template <Number T, size_t kRows, size_t kColumns>
struct HostArray<T[kRows][kColumns]> {
  using Element = T;
  static constexpr bool kIsWritable = true;

  static ArrayView View(const T(&rows)[kRows][kColumns]) {
    return {rows, PrimitiveTypeOf<T>(), 2, {kRows, kColumns}, {kColumns, 1}};
  }
};

}  // namespace ingot
