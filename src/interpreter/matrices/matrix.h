// Plain matrices of complex numbers in extended precision, and the factorizations of one.
#pragma once

#include <functional>

#include "interpreter/element.h"

namespace ingot::interpreter::matrices {

// A vector is one row.
struct Matrix {
  int64 rows = 0;
  int64 columns = 0;
  std::vector<WideComplex> elements = std::vector<WideComplex>(rows * columns);

  WideComplex& operator()(int64 i, int64 j) { return elements[i * columns + j]; }
  WideComplex operator()(int64 i, int64 j) const { return elements[i * columns + j]; }
  WideComplex& operator[](int64 i) { return elements[i]; }
  WideComplex operator[](int64 i) const { return elements[i]; }
};
using Matrices = std::vector<Matrix>;

Matrix Generate(int64 rows, int64 columns, const std::function<WideComplex(int64, int64)>& element);
Matrix Identity(int64 rows, int64 columns);
Matrix Transposed(const Matrix& a);
Matrix Adjoint(const Matrix& a);
Matrix Times(const Matrix& a, const Matrix& b);
void SwapRows(Matrix& a, int64 i, int64 j);
void SwapColumns(Matrix& a, int64 i, int64 j);
// Of a column, from row `first` on.
Wide Norm(const Matrix& a, int64 column, int64 first = 0);

// 1 - tau v v*, where v is zero before `first` and one there.
struct Reflector {
  int64 first;
  std::vector<WideComplex> v;
  WideComplex tau;
  Wide beta = 0;

  // The one whose adjoint takes a column, from row `first` to before `last`, to beta followed by zeros.
  static Reflector Of(const Matrix& a, int64 column, int64 first, int64 last);
  void FromLeft(Matrix& a, bool adjoint) const;
  void FromRight(Matrix& a) const;
};

// Each gives the results of the op of its name. An iteration that fails gives none.
Matrix Cholesky(const Matrix& a, const ir::MatrixSpec& spec);
Matrix TriangularSolve(const Matrix& a, const Matrix& b, const ir::MatrixSpec& spec);
Matrix TridiagonalSolve(const Matrices& operands, const ir::MatrixSpec& spec, PrimitiveType real);
Matrices Lu(Matrix a);
Matrices Qr(Matrix a, bool pivoting);
Matrix ApplyReflectors(const Matrix& packed, const Matrix& taus, Matrix c, bool adjoint);
Matrices Hessenberg(Matrix a);
Matrices Tridiagonal(const Matrix& a, bool lower);
Matrices Eigh(const Matrix& a, bool lower);
Matrices Svd(const Matrix& a, bool full_matrices);
Matrices Schur(Matrix a, bool is_real);
Matrices Eig(const Matrix& a, bool is_real);

// The whole of a Hermitian matrix, from one triangle.
Matrix Hermitian(const Matrix& a, bool lower);

}  // namespace ingot::interpreter::matrices
