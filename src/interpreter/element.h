// One element of any type, and the element-wise ops on it.
#pragma once

#include <complex>
#include <cstring>

#include "ir/graph.h"

namespace ingot::interpreter {

// The bit pattern, zero-extended. A complex number has one for each part.
struct Element {
  uint64 bits = 0;
  uint64 imaginary = 0;
};

using Wide = long double;
using WideComplex = std::complex<Wide>;

// Reads the elements of an array by position.
class Reader {
 public:
  explicit Reader(const Literal& array);

  Element operator[](int64 position) const {
    const std::byte* address = data_ + position * width_;
    if (width_ == 4) return {Load<uint32>(address)};
    if (width_ == 1) return {Load<std::uint8_t>(address) & mask_};
    if (width_ == 2) return {Load<std::uint16_t>(address)};
    if (width_ == 16) return {Load<uint64>(address), Load<uint64>(address + 8)};
    return complex_ ? Element{Load<uint32>(address), Load<uint32>(address + 4)} : Element{Load<uint64>(address)};
  }

 private:
  template <class T>
  static T Load(const std::byte* address) {
    T value;
    std::memcpy(&value, address, sizeof(T));
    return value;
  }

  const std::byte* data_;
  int64 width_;
  uint64 mask_;
  bool complex_;
};

void Store(Literal& array, int64 position, Element element);

// Of a float or complex element, exactly; and back, rounding once.
Wide RealValue(PrimitiveType type, uint64 bits);
WideComplex ComplexValue(PrimitiveType type, Element element);
uint64 RoundReal(PrimitiveType type, Wide value);
Element RoundComplex(PrimitiveType type, WideComplex value);

// The schoolbook product. The standard library's tries to recover infinities, which compiled code does not.
inline WideComplex Multiply(WideComplex a, WideComplex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

// An integer or PRED element, sign- or zero-extended.
int64 IntegerValue(const TypeInfo& type, uint64 bits);

// Whether a < b for real elements, floats in total order.
bool LessInTotalOrder(const TypeInfo& type, uint64 a, uint64 b);

Element ConvertElement(Element element, PrimitiveType from, PrimitiveType to);

// An element-wise node, or a Bitcast between equal widths. `type` is that of its last operand.
Element Apply(const ir::Node& node, const TypeInfo& type, Element a, Element b, Element c);

// The parts of Apply for each kind of type. A unary op ignores b.
uint64 ApplyInteger(ir::Op op, const TypeInfo& type, uint64 a, uint64 b);
uint64 ApplyFloat(ir::Op op, const TypeInfo& type, uint64 a, uint64 b);
// An inexact op on real numbers, before its result is rounded.
Wide MathFunction(ir::Op op, Wide x, Wide y);
uint64 FusedMultiplyAdd(PrimitiveType type, uint64 a, uint64 b, uint64 c);
Element ApplyComplex(ir::Op op, PrimitiveType type, Element a, Element b);
uint64 ReducePrecision(const ir::Precision& precision, PrimitiveType type, uint64 bits);

}  // namespace ingot::interpreter
