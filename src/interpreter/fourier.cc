// Fourier transforms, on complex numbers in extended precision.
#include <cmath>
#include <limits>
#include <numbers>

#include "interpreter/arrays.h"
#include "interpreter/element.h"

namespace ingot::interpreter {
namespace {

using Numbers = std::vector<WideComplex>;

Numbers NumbersOf(const Literal& array) {
  const Reader elements(array);
  Numbers numbers(ElementCount(array.shape()));
  for (int64 i = 0; i < std::ssize(numbers); ++i) numbers[i] = ComplexValue(array.shape().element_type(), elements[i]);
  return numbers;
}

Literal Rounded(const Shape& shape, const Numbers& numbers) {
  Literal array = AllocateLiteral(shape);
  for (int64 i = 0; i < std::ssize(numbers); ++i) Store(array, i, RoundComplex(shape.element_type(), numbers[i]));
  return array;
}

// The transform of every `stride`th input, from those of its interleaved parts. `spare` is as long as `output`.
void Dft(const WideComplex* input, int64 stride, const Numbers& roots, WideComplex* output, WideComplex* spare) {
  const int64 length = std::ssize(roots) / stride;
  if (length == 1) {
    *output = *input;
    return;
  }
  int64 parts = 2;
  while (length % parts != 0) ++parts;
  const int64 part_length = length / parts;
  for (int64 part = 0; part < parts; ++part) {
    Dft(input + part * stride, stride * parts, roots, spare + part * part_length, output);
  }
  for (int64 k = 0; k < length; ++k) {
    output[k] = spare[k % part_length];
    for (int64 part = 1; part < parts; ++part) {
      output[k] += Multiply(roots[part * k % length * stride], spare[part * part_length + k % part_length]);
    }
  }
}

void TransformAlong(Numbers& numbers, Dims dims, int64 dimension, bool inverse) {
  const int64 length = dims[dimension];
  Numbers roots(length);
  for (int64 i = 0; i < length; ++i) {
    roots[i] = std::polar<Wide>(1, (inverse ? 2 : -2) * std::numbers::pi_v<Wide> * i / length);
  }
  Numbers line(length);
  Numbers transformed(length);
  Numbers spare(length);
  const Dims strides = RowMajorStrides(dims);
  dims[dimension] = 1;
  ForEachOffset(dims, strides, strides, [&](int64 start, int64) {
    for (int64 i = 0; i < length; ++i) line[i] = numbers[start + i * strides[dimension]];
    Dft(line.data(), 1, roots, transformed.data(), spare.data());
    const Wide divisor = inverse ? length : 1;
    for (int64 i = 0; i < length; ++i) numbers[start + i * strides[dimension]] = transformed[i] / divisor;
  });
}

// Cuts rows to a half spectrum, or completes them from one.
Numbers ResizedRows(const Numbers& numbers, int64 from, int64 to) {
  Numbers resized;
  for (int64 start = 0; start < std::ssize(numbers); start += from) {
    for (int64 i = 0; i < to; ++i)
      resized.push_back(i < from ? numbers[start + i] : std::conj(numbers[start + to - i]));
  }
  return resized;
}

}  // namespace

Literal EvaluateFft(const ir::Node& node, const Literal& x) {
  if (node.size() == 0) return Literal(node.shape);
  const auto& spec = node.Get<ir::FftSpec>();
  const bool inverse = spec.kind == ir::FftKind::kInverse || spec.kind == ir::FftKind::kRealInverse;
  const int64 last = node.rank() - 1;
  Dims dims = x.shape().dimensions();
  Numbers numbers = NumbersOf(x);
  for (int64 i = node.rank() - std::ssize(spec.lengths); i < last; ++i) TransformAlong(numbers, dims, i, inverse);
  numbers = ResizedRows(numbers, dims[last], spec.lengths.back());
  dims[last] = spec.lengths.back();
  TransformAlong(numbers, dims, last, inverse);
  return Rounded(node.shape, ResizedRows(numbers, dims[last], node.dims()[last]));
}

}  // namespace ingot::interpreter
