// An array, or a tuple of them, in the host's memory.
#pragma once

#include <complex>
#include <cstddef>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "ingot/shape.h"
#include "ingot/status.h"

namespace ingot {

// The element type that holds the C++ type T. Types that C++ lacks are reached through Literal::bytes.
template <class T>
consteval PrimitiveType PrimitiveTypeOf() {
  if constexpr (std::is_same_v<T, bool>) {
    return PRED;
  } else if constexpr (std::is_integral_v<T> && std::is_signed_v<T> && sizeof(T) <= 8) {
    return sizeof(T) == 1 ? S8 : sizeof(T) == 2 ? S16 : sizeof(T) == 4 ? S32 : S64;
  } else if constexpr (std::is_integral_v<T> && sizeof(T) <= 8) {
    return sizeof(T) == 1 ? U8 : sizeof(T) == 2 ? U16 : sizeof(T) == 4 ? U32 : U64;
  } else if constexpr (std::is_same_v<T, float>) {
    return F32;
  } else if constexpr (std::is_same_v<T, double>) {
    return F64;
  } else if constexpr (std::is_same_v<T, std::complex<float>>) {
    return C64;
  } else {
    static_assert(std::is_same_v<T, std::complex<double>>, "no element type holds this C++ type");
    return C128;
  }
}

namespace internal {

// Starts as zeros, and is aligned to a cache line.
class INGOT_API Bytes {
 public:
  explicit Bytes(size_t size = 0);
  Bytes(const Bytes& other);
  Bytes(Bytes&& other) noexcept : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  Bytes& operator=(Bytes other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Bytes();

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  std::byte* data_ = nullptr;
  size_t size_;
};

}  // namespace internal

// Misusing a method that returns no Status (an invalid shape, a wrong T, index or value count) aborts with a message.
class INGOT_API Literal {
 public:
  Literal() = default;                   // the empty tuple
  explicit Literal(const Shape& shape);  // all bits zero

  // These take row-major values and give the default layout.
  template <class T>
  static Literal R0(T value) {
    return Of<T>({}, ArraySlice<T>(&value, 1));
  }
  template <class T>
  static Literal R1(ArraySlice<T> values) {
    return Of<T>({std::ssize(values)}, values);
  }
  template <class T>
  static Literal R2(std::initializer_list<std::initializer_list<T>> rows) {
    const int64 columns = rows.size() == 0 ? 0 : std::ssize(*rows.begin());
    Literal matrix(ShapeUtil::MakeShape(PrimitiveTypeOf<T>(), {std::ssize(rows), columns}));
    T* next = matrix.data<T>().data();
    for (const std::initializer_list<T>& row : rows) {
      if (std::ssize(row) != columns) internal::Die("Literal::R2: the rows differ in length");
      for (const T& value : row) *next++ = value;
    }
    return matrix;
  }
  template <class T>
  static Literal Of(ArraySlice<int64> dimensions, ArraySlice<T> values) {
    return FromValues(PrimitiveTypeOf<T>(), dimensions, values.data(), std::ssize(values));
  }
  static Literal Tuple(std::vector<Literal> elements);

  const Shape& shape() const { return shape_; }
  const Literal& element(int64 i) const;

  // By logical index, whatever the layout.
  template <class T>
  T Get(ArraySlice<int64> index) const {
    return data<T>()[PositionOf(index)];
  }

  // An array's memory, padding included.
  template <class T>
  std::span<const T> data() const {
    ExpectType(PrimitiveTypeOf<T>());
    return {reinterpret_cast<const T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }
  template <class T>
  std::span<T> data() {
    ExpectType(PrimitiveTypeOf<T>());
    return {reinterpret_cast<T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }
  std::span<const std::byte> bytes() const { return {bytes_.data(), bytes_.size()}; }
  std::span<std::byte> bytes() { return {bytes_.data(), bytes_.size()}; }

  // The same array, stored differently.
  StatusOr<Literal> Relayout(const Layout& layout) const;

  // "f32[2,2] {{1, 2}, {3, 4}}"
  std::string ToString() const;

 private:
  static Literal FromValues(PrimitiveType type, ArraySlice<int64> dimensions, const void* values, int64 count);
  void ExpectType(PrimitiveType type) const;
  int64 PositionOf(ArraySlice<int64> index) const;

  Shape shape_;
  internal::Bytes bytes_;
  std::vector<Literal> elements_;
};

}  // namespace ingot
