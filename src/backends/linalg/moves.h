// Copying, filling, swapping and sorting.
#pragma once

#include "backends/linalg/team.h"

namespace ingot::linalg {

// Touches just these elements. A plane that only `to` has becomes zero.
void Copy(Team& t, const Matrix& to, const Matrix& from, Operand rows, Operand columns);
// A new matrix with these elements.
Matrix Clone(Team& t, const Matrix& from, int64 rows, int64 columns);

// These take matrices from Team::NewMatrix, or views that start at one of their vectors.
void Update(Team& t, const Matrix& a, Operand rows, Operand columns,
            const std::function<Number(Value row, const Span&)>& element);
void Clear(Team& t, const Matrix& a, Operand rows, Operand columns);
Matrix NewIdentity(Team& t, int64 rows, int64 columns, bool is_complex);
void SwapRows(Team& t, const Matrix& a, Value i, Value j, Operand columns);
// Repeats the swaps of row i with row swaps[i], for the i below `count`, in reverse order.
void UndoSwaps(Team& t, const Matrix& a, int64 rows, int64 columns, const Matrix& swaps, int64 count);

// Of any view.
void SwapColumns(Team& t, const Matrix& a, Value i, Value j, Operand rows);

// The index of the first greatest size, or `first` if all are NaN.
Value IndexOfLargest(Team& t, Operand first, Operand last, const std::function<Value(const Span&)>& size);
// Sorts a real vector. `swap` is told of each exchange of an element i with a later one.
void Sort(Team& t, const Matrix& keys, int64 length, bool descending,
          const std::function<void(Value i, Value j)>& swap);

}  // namespace ingot::linalg
