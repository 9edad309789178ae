// Names that every other header uses.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>

#define INGOT_API __attribute__((visibility("default")))

namespace ingot {

using int32 = std::int32_t;
using int64 = std::int64_t;
using uint32 = std::uint32_t;
using uint64 = std::uint64_t;

// Element types. One narrower than a byte takes a whole byte: PRED as a bool, the others in its low bits.
// New types are added at the end.
enum PrimitiveType {
  PRED,
  S2,
  S4,
  S8,
  S16,
  S32,
  S64,
  U2,
  U4,
  U8,
  U16,
  U32,
  U64,
  F16,
  BF16,
  F32,
  F64,
  C64,
  C128,
  TUPLE,
  F4E2M1FN,
  F6E2M3FN,
  F6E3M2FN,
  F8E3M4,
  F8E4M3,
  F8E4M3FN,
  F8E4M3FNUZ,
  F8E4M3B11FNUZ,
  F8E5M2,
  F8E5M2FNUZ,
  F8E8M0FNU,
};

// A read-only view that also binds to a braced list. It owns nothing.
template <class T>
struct ArraySlice : std::span<const T> {
  using std::span<const T>::span;
  ArraySlice() = default;
  ArraySlice(std::span<const T> view) : std::span<const T>(view) {}
  ArraySlice(std::initializer_list<T> values) : std::span<const T>(values.begin(), values.size()) {}
};

}  // namespace ingot
