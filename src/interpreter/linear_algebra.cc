// Fft, Cholesky and TriangularSolve, all on complex numbers in extended precision.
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

Literal LiteralOf(const Shape& shape, const Numbers& numbers) {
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

// One matrix of a batch, possibly transposed.
struct Matrix {
  WideComplex* data;
  int64 row_stride;
  int64 column_stride;

  Matrix(WideComplex* start, int64 columns, bool transposed)
      : data(start), row_stride(transposed ? 1 : columns), column_stride(transposed ? columns : 1) {}
  WideComplex& operator()(int64 row, int64 column) const { return data[row * row_stride + column * column_stride]; }
};

// In place. A matrix that is not positive definite gives a triangle of NaNs.
void FactorLower(Matrix a, int64 size) {
  bool definite = true;
  for (int64 j = 0; j < size; ++j) {
    for (int64 i = j; i < size; ++i) {
      for (int64 k = 0; k < j; ++k) a(i, j) -= Multiply(a(i, k), std::conj(a(j, k)));
      if (i == j) definite = definite && a(j, j).real() > 0;
      a(i, j) = i == j ? std::sqrt(a(j, j).real()) : a(i, j) / a(j, j).real();
    }
  }
  const Wide nan = std::numeric_limits<Wide>::quiet_NaN();
  for (int64 i = 0; i < size; ++i) {
    for (int64 j = 0; j < size; ++j) a(i, j) = j > i ? 0 : definite ? a(i, j) : WideComplex(nan, nan);
  }
}

// Replaces the column by the solution of a x = column.
void Substitute(Matrix a, int64 size, bool lower, bool unit_diagonal, bool complex, Matrix b, int64 column) {
  for (int64 step = 0; step < size; ++step) {
    const int64 i = lower ? step : size - 1 - step;
    WideComplex& x = b(i, column);
    for (int64 k = lower ? 0 : i + 1; k < (lower ? i : size); ++k) {
      x -= complex ? Multiply(a(i, k), b(k, column)) : a(i, k).real() * b(k, column).real();
    }
    if (!unit_diagonal) x = complex ? x / a(i, i) : x.real() / a(i, i).real();
  }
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
  return LiteralOf(node.shape, ResizedRows(numbers, dims[last], node.dims()[last]));
}

Literal EvaluateTriangular(const ir::Node& node, const Operands& operands) {
  if (node.size() == 0) return Literal(node.shape);
  const auto& spec = node.Get<ir::TriangleSpec>();
  const int64 size = operands[0]->shape().dimensions().back();
  Numbers a = NumbersOf(*operands[0]);
  const int64 batch = std::ssize(a) / (size * size);
  if (node.op == ir::Op::kCholesky) {
    for (int64 i = 0; i < batch; ++i) FactorLower(Matrix(&a[i * size * size], size, !spec.lower), size);
    return LiteralOf(node.shape, a);
  }
  if (spec.transposition == ir::Transposition::kAdjoint) {
    for (WideComplex& number : a) number = std::conj(number);
  }
  // x a = b is transpose(a) transpose(x) = transpose(b).
  const bool transposed = (spec.transposition != ir::Transposition::kNone) == spec.left_side;
  Numbers b = NumbersOf(*operands[1]);
  const int64 columns = node.size() / batch / size;
  for (int64 i = 0; i < batch; ++i) {
    for (int64 column = 0; column < columns; ++column) {
      Substitute(Matrix(&a[i * size * size], size, transposed), size, spec.lower != transposed, spec.unit_diagonal,
                 IsComplex(node.type()), Matrix(&b[i * size * columns], node.dims().back(), !spec.left_side), column);
    }
  }
  return LiteralOf(node.shape, b);
}

}  // namespace ingot::interpreter
