// A view of a matrix in memory. A vector is a matrix of one row.
#pragma once

#include "backends/linalg/number.h"

namespace ingot::linalg {

struct Matrix {
  // Pointers to the planes. A real matrix has only the first, and a result only those that the program reads.
  Value re;
  Value im;
  Scalar scalar = Scalar::kVoid;
  Value row_stride;  // in elements
  Value column_stride;
  bool is_conjugated = false;

  explicit operator bool() const { return re || im; }

  Matrix At(Operand row, Operand column) const {
    Matrix moved = *this;
    for (Value* plane : {&moved.re, &moved.im}) {
      if (!*plane) continue;
      kernel::Builder& b = plane->builder();
      *plane = b.Offset(b.Offset(*plane, row * row_stride, BytesOf(scalar)), column * column_stride, BytesOf(scalar));
    }
    return moved;
  }
  Matrix Row(Operand row) const { return At(row, 0); }
  Matrix Transposed() const { return {re, im, scalar, column_stride, row_stride, is_conjugated}; }
  Matrix Conjugated() const { return {re, im, scalar, row_stride, column_stride, im && !is_conjugated}; }
  Matrix Adjoint() const { return Transposed().Conjugated(); }
  Matrix RowsReversed(int64 rows) const {
    Matrix reversed = Row(rows - 1);
    reversed.row_stride = row_stride * -1;
    return reversed;
  }
  Matrix ColumnsReversed(int64 columns) const { return Transposed().RowsReversed(columns).Transposed(); }
  // Which turns an upper triangle into a lower one.
  Matrix Reversed(int64 order) const { return RowsReversed(order).ColumnsReversed(order); }
  // As it is stored, without the conjugation.
  Matrix Plane(bool imaginary) const { return {imaginary ? im : re, {}, scalar, row_stride, column_stride}; }
};

}  // namespace ingot::linalg
