#include "interpreter/matrices/matrix.h"

#include <cmath>

namespace ingot::interpreter::matrices {

Matrix Generate(int64 rows, int64 columns, const std::function<WideComplex(int64, int64)>& element) {
  Matrix a{rows, columns};
  for (int64 i = 0; i < rows; ++i) {
    for (int64 j = 0; j < columns; ++j) a(i, j) = element(i, j);
  }
  return a;
}

Matrix Identity(int64 rows, int64 columns) {
  return Generate(rows, columns, [](int64 i, int64 j) { return i == j ? 1 : 0; });
}

Matrix Transposed(const Matrix& a) {
  return Generate(a.columns, a.rows, [&](int64 i, int64 j) { return a(j, i); });
}

Matrix Adjoint(const Matrix& a) {
  return Generate(a.columns, a.rows, [&](int64 i, int64 j) { return std::conj(a(j, i)); });
}

Matrix Hermitian(const Matrix& a, bool lower) {
  return Generate(a.rows, a.rows, [&](int64 i, int64 j) {
    return i == j ? a(i, i).real() : (i > j) == lower ? a(i, j) : std::conj(a(j, i));
  });
}

Matrix Times(const Matrix& a, const Matrix& b) {
  return Generate(a.rows, b.columns, [&](int64 i, int64 j) {
    WideComplex sum = 0;
    for (int64 k = 0; k < a.columns; ++k) sum += Multiply(a(i, k), b(k, j));
    return sum;
  });
}

void SwapRows(Matrix& a, int64 i, int64 j) {
  for (int64 k = 0; k < a.columns; ++k) std::swap(a(i, k), a(j, k));
}

void SwapColumns(Matrix& a, int64 i, int64 j) {
  for (int64 k = 0; k < a.rows; ++k) std::swap(a(k, i), a(k, j));
}

Wide Norm(const Matrix& a, int64 column, int64 first) {
  Wide squares = 0;
  for (int64 i = first; i < a.rows; ++i) squares += std::norm(a(i, column));
  return std::sqrt(squares);
}

Reflector Reflector::Of(const Matrix& a, int64 column, int64 first, int64 last) {
  const WideComplex alpha = a(first, column);
  Wide tail = 0;
  for (int64 i = first + 1; i < last; ++i) tail += std::norm(a(i, column));
  Reflector h{first, std::vector<WideComplex>(last - first), 0, alpha.real()};
  h.v[0] = 1;
  if (tail == 0 && alpha.imag() == 0) return h;
  h.beta = -std::copysign(std::sqrt(std::norm(alpha) + tail), alpha.real());
  h.tau = (h.beta - alpha) / h.beta;
  for (int64 i = first + 1; i < last; ++i) h.v[i - first] = a(i, column) / (alpha - h.beta);
  return h;
}

void Reflector::FromLeft(Matrix& a, bool adjoint) const {
  for (int64 j = 0; j < a.columns; ++j) {
    WideComplex sum = 0;
    for (int64 i = 0; i < std::ssize(v); ++i) sum += Multiply(std::conj(v[i]), a(first + i, j));
    sum = Multiply(sum, adjoint ? std::conj(tau) : tau);
    for (int64 i = 0; i < std::ssize(v); ++i) a(first + i, j) -= Multiply(v[i], sum);
  }
}

void Reflector::FromRight(Matrix& a) const {
  for (int64 i = 0; i < a.rows; ++i) {
    WideComplex sum = 0;
    for (int64 j = 0; j < std::ssize(v); ++j) sum += Multiply(a(i, first + j), v[j]);
    sum = Multiply(sum, tau);
    for (int64 j = 0; j < std::ssize(v); ++j) a(i, first + j) -= Multiply(sum, std::conj(v[j]));
  }
}

}  // namespace ingot::interpreter::matrices
