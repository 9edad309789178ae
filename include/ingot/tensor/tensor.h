// The array type, its subscripts and its operators.
#pragma once

#include <memory>
#include <optional>
#include <ostream>

#include "ingot/tensor/host_array.h"

namespace ingot {

namespace internal {
struct TensorAccess;
struct TensorState;
}  // namespace internal

class Selection;
struct Subscript;

// An immutable array, which is cheap to copy. Inside a function that is being traced (by Jit, Grad, For and their kin)
// it stands for values to come, and operations on it are recorded. Elsewhere it holds values, and they run at once.
//
// An operation that fails gives a tensor that holds the error, and so does every operation on that one.
class INGOT_API Tensor {
 public:
  Tensor() = default;  // holds nothing, and is an error to use
  // Copies. A plain number takes the type of the array that it is combined with.
  template <IsHostArray Array>
  Tensor(const Array& array) : Tensor(HostArray<Array>::View(array)) {}
  // Stacks its parts, so that {{1, dt}, {0, 1}} is a matrix. As with std::vector, Tensor{x} is not a copy of x.
  Tensor(std::initializer_list<Tensor> parts, CallSite site = {});
  explicit Tensor(Literal array);

  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) = default;
  // Only to a variable, since x[0] = y could change nothing. At() makes the changed copy.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & = default;

  bool ok() const;
  Status status() const;

  // After an error the shape is the empty tuple, and every size is 0.
  const Shape& shape() const;
  PrimitiveType type() const { return shape().element_type(); }
  const std::vector<int64>& dimensions() const { return shape().dimensions(); }
  int64 rank() const { return shape().rank(); }
  int64 size() const;
  // Negative axes count from the end, here and everywhere. One that does not exist fails a trace, and otherwise aborts.
  int64 size(int64 axis, CallSite site = {}) const;

  // With the last two axes exchanged.
  Tensor T(CallSite site = {}) const;

  // As in NumPy: x(0, Range(1, -1)) is x[0, 1:-1]. Axes that are left out are taken whole.
  Tensor operator[](const Subscript& subscript) const;
  template <class... Subscripts>
  Tensor operator()(const Subscript& first, const Subscripts&... others) const;
  // x.At(i).Set(y) is x with y in the place of x(i).
  template <class... Subscripts>
  Selection At(const Subscript& first, const Subscripts&... others) const;

  // ---- The values. These two abort with a message if there are none, or if they do not fit.

  const Literal& literal() const;
  // As a number, a std::vector, a std::array or an Eigen matrix, converted to its element type.
  template <IsHostArray Array>
  Array As(CallSite site = {}) const;

  // The destination has this type, and these dimensions, or is a vector of as many elements.
  template <class Array>
  requires IsHostArray<std::remove_cvref_t<Array>> && HostArray<std::remove_cvref_t<Array>>::kIsWritable &&
      (!std::is_const_v<std::remove_reference_t<Array>>)Status CopyTo(Array&& destination, CallSite site = {}) const {
    return Write(HostArray<std::remove_cvref_t<Array>>::View(destination), false, site);
  }

  // "f32[2] {1, 2}", the shape alone while it is traced, or the error.
  std::string ToString() const;

 private:
  friend struct internal::TensorAccess;
  explicit Tensor(const ArrayView& view);
  Status Write(const ArrayView& destination, bool converts, CallSite site) const;

  std::shared_ptr<const internal::TensorState> state_;
};

using Tensors = std::vector<Tensor>;

inline std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) { return stream << tensor.ToString(); }

// ---- Subscripts

// Python's start:stop:step. Range(1, {}) is 1: and Range() is everything.
struct Range {
  Range() = default;
  Range(std::optional<int64> first, std::optional<int64> limit, int64 stride = 1)
      : start(first), stop(limit), step(stride) {}

  std::optional<int64> start;
  std::optional<int64> stop;
  int64 step = 1;
};

// `size` positions from one that is data.
struct Window {
  Tensor start;
  int64 size;
};

// A whole number that is out of range is an error. Positions that are data cannot be checked: reading clamps them, and
// writing skips them.
struct Subscript {
  enum class Kind : std::uint8_t { kNumber, kRange, kPositions, kWindow };

  template <WholeNumber Integer>
  Subscript(Integer position, CallSite call = {})
      : kind(Kind::kNumber), number(static_cast<int64>(position)), site(call) {}
  Subscript(Range part, CallSite call = {}) : kind(Kind::kRange), range(part), site(call) {}
  Subscript(Tensor integers, CallSite call = {}) : kind(Kind::kPositions), positions(std::move(integers)), site(call) {}
  Subscript(Window part, CallSite call = {})
      : kind(Kind::kWindow), number(part.size), positions(std::move(part.start)), site(call) {}

  Kind kind;
  int64 number = 0;
  Range range = {};
  Tensor positions;
  CallSite site;
};

// Part of a tensor. Each method but Get gives a copy of the whole, with that part changed by values that are broadcast
// to it. Compiled code updates in place where it can.
class INGOT_API Selection {
 public:
  Selection(Tensor whole, std::vector<Subscript> subscripts)
      : whole_(std::move(whole)), subscripts_(std::move(subscripts)) {}

  [[nodiscard]] Tensor Get() const;
  [[nodiscard]] Tensor Set(const Tensor& values) const;  // where positions repeat, the last one counts
  [[nodiscard]] Tensor Add(const Tensor& values) const;
  [[nodiscard]] Tensor Multiply(const Tensor& values) const;
  [[nodiscard]] Tensor Max(const Tensor& values) const;
  [[nodiscard]] Tensor Min(const Tensor& values) const;

 private:
  Tensor whole_;
  std::vector<Subscript> subscripts_;
};

template <class... Subscripts>
Selection Tensor::At(const Subscript& first, const Subscripts&... others) const {
  return Selection(*this, std::vector<Subscript>{first, Subscript(others)...});
}

template <class... Subscripts>
Tensor Tensor::operator()(const Subscript& first, const Subscripts&... others) const {
  return At(first, others...).Get();
}

template <IsHostArray Array>
Array Tensor::As(CallSite site) const {
  Array array{};
  if constexpr (requires { HostArray<Array>::Resize(array, dimensions()); })
    HostArray<Array>::Resize(array, dimensions());
  if (const Status written = Write(HostArray<Array>::View(array), true, site); !written.ok())
    internal::Die(written.message());
  return array;
}

// ---- Operators. All are element-wise, and broadcast as in NumPy. MatMul is the matrix product.

// A tensor or a number, with the place where it was written, since an operator can have no default argument.
struct Operand {
  Operand(Tensor given, CallSite call = {}) : tensor(std::move(given)), site(call) {}
  template <Number T>
  Operand(T number, CallSite call = {}) : tensor(number), site(call) {}

  Tensor tensor;
  CallSite site;
};

INGOT_API Tensor operator-(const Operand& x);
INGOT_API Tensor operator!(const Operand& x);
INGOT_API Tensor operator~(const Operand& x);
INGOT_API Tensor operator+(const Operand& a, const Operand& b);
INGOT_API Tensor operator-(const Operand& a, const Operand& b);
INGOT_API Tensor operator*(const Operand& a, const Operand& b);
INGOT_API Tensor operator/(const Operand& a, const Operand& b);  // of integers, a float; see FloorDivide
INGOT_API Tensor operator%(const Operand& a, const Operand& b);  // with the sign of b
INGOT_API Tensor operator&(const Operand& a, const Operand& b);
INGOT_API Tensor operator|(const Operand& a, const Operand& b);
INGOT_API Tensor operator^(const Operand& a, const Operand& b);
INGOT_API Tensor operator<<(const Operand& a, const Operand& b);
INGOT_API Tensor operator>>(const Operand& a, const Operand& b);
INGOT_API Tensor operator&&(const Operand& a, const Operand& b);  // these two compute both sides
INGOT_API Tensor operator||(const Operand& a, const Operand& b);
INGOT_API Tensor operator==(const Operand& a, const Operand& b);
INGOT_API Tensor operator!=(const Operand& a, const Operand& b);
INGOT_API Tensor operator<(const Operand& a, const Operand& b);
INGOT_API Tensor operator<=(const Operand& a, const Operand& b);
INGOT_API Tensor operator>(const Operand& a, const Operand& b);
INGOT_API Tensor operator>=(const Operand& a, const Operand& b);

inline Tensor& operator+=(Tensor& a, const Operand& b) { return a = Operand(a, b.site) + b; }
inline Tensor& operator-=(Tensor& a, const Operand& b) { return a = Operand(a, b.site) - b; }
inline Tensor& operator*=(Tensor& a, const Operand& b) { return a = Operand(a, b.site) * b; }
inline Tensor& operator/=(Tensor& a, const Operand& b) { return a = Operand(a, b.site) / b; }

}  // namespace ingot
