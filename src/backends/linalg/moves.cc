#include "backends/linalg/moves.h"

#include <cmath>
#include <limits>

namespace ingot::linalg {
namespace {

// So many rows are transposed together that each line that is read is used up while it is in cache.
constexpr int64 kCopiedRows = 64;
constexpr int kWidestSquare = 8;

void TransposeSquare(kernel::Builder& b, std::vector<Value>& rows) {
  const int side = static_cast<int>(rows.size());
  for (int bit = 1; bit < side; bit *= 2) {
    const std::vector<Value> before = rows;
    for (int row = 0; row < side; ++row) {
      Dims picks(side);
      for (int lane = 0; lane < side; ++lane)
        picks[lane] = ((lane & ~bit) | (row & bit)) + ((lane & bit) != 0 ? side : 0);
      rows[row] = b.Shuffle(before[row & ~bit], before[row | bit], picks);
    }
  }
}

// The last vector or square of a range overlaps the one before, so none needs a mask.
void CopyRows(Team& t, Value first, Value last, Matrix to, Matrix from, Value columns, bool negates) {
  const auto signed_copy = [&](Number x) { return negates ? -x.re : x.re; };
  const auto by_elements = [&] {
    t.Apart(first, last,
            [&](Value i) { t.For(0, columns, [&](Value j) { t.Set(to, i, j, signed_copy(t.Get(from, i, j))); }); });
  };
  const bool is_straight = from.column_stride.AsInteger() == 1;
  if (t.form.width == 1 || to.column_stride.AsInteger() != 1 || (!is_straight && from.row_stride.AsInteger() != 1))
    return by_elements();

  const int side = is_straight ? t.form.width : std::min(t.form.width, kWidestSquare);
  const auto in_steps = [&](Value begin, Value end, Value limit, const PositionBody& body) {
    t.b.For(begin, end, side, [&](Value start) { body(Min(start, limit - side)); });
  };
  const auto by_vectors = [&] {
    t.For(first, last, [&](Value i) {
      in_steps(t.b.Int(0), columns, columns, [&](Value j) {
        t.Set(to, i, Span{j, side}, signed_copy(t.Get(from, i, Span{j, side})));
      });
    });
  };
  const auto by_squares = [&] {
    t.b.For(first, last, kCopiedRows, [&](Value top) {
      in_steps(t.b.Int(0), columns, columns, [&](Value j) {
        in_steps(top, Min(top + kCopiedRows, last), last, [&](Value i) {
          std::vector<Value> square;
          for (int k = 0; k < side; ++k) square.push_back(signed_copy(t.Get(from.Transposed(), j + k, Span{i, side})));
          TransposeSquare(t.b, square);
          for (int k = 0; k < side; ++k) t.Set(to, i + k, Span{j, side}, square[k]);
        });
      });
    });
  };
  is_straight ? t.When(columns >= side, by_vectors, by_elements)
              : t.When(Min(columns, last - first) >= side, by_squares, by_elements);
}

void CopyPlane(Team& t, Matrix to, Matrix from, Value rows, Value columns, bool negates) {
  t.Share(0, rows, kCopiedRows, rows * columns * BytesOf(to.scalar) / 8, CopyRows, to, from, columns, negates);
}

}  // namespace

void Copy(Team& t, const Matrix& to, const Matrix& from, Operand rows, Operand columns) {
  if (!to) return;
  if (to.column_stride.AsInteger() != 1 && to.row_stride.AsInteger() == 1)
    return Copy(t, to.Transposed(), from.Transposed(), columns, rows);
  for (const bool imaginary : {false, true}) {
    const Matrix plane = to.Plane(imaginary);
    const bool negates = imaginary && to.is_conjugated != from.is_conjugated;
    if (!plane) continue;
    if (!from.Plane(imaginary)) {
      t.Apart(0, rows, [&](Value i) { t.For(0, columns, [&](Value j) { t.Set(plane, i, j, t.Real(0)); }); });
    } else if (rows.integer == 1) {
      t.Apart(0, columns, [&](Value j) {
        const Number element = t.Get(from.Plane(imaginary), j);
        t.Set(plane, j, negates ? -element : element);
      });
    } else {
      t.Call(CopyPlane, plane, from.Plane(imaginary), t.Position(rows), t.Position(columns), negates);
    }
  }
}

Matrix Clone(Team& t, const Matrix& from, int64 rows, int64 columns) {
  const Matrix to = t.NewMatrix(rows, columns, static_cast<bool>(from.im));
  Copy(t, to, from, rows, columns);
  return to;
}

void Update(Team& t, const Matrix& a, Operand rows, Operand columns,
            const std::function<Number(Value row, const Span&)>& element) {
  t.Apart(0, rows, [&](Value i) { t.Along(0, columns, [&](const Span& s) { t.Set(a, i, s, element(i, s)); }); });
}

void Clear(Team& t, const Matrix& a, Operand rows, Operand columns) {
  Update(t, a, rows, columns, [&](Value, const Span&) { return t.Real(0); });
}

Matrix NewIdentity(Team& t, int64 rows, int64 columns, bool is_complex) {
  const Matrix a = t.NewMatrix(rows, columns, is_complex);
  Clear(t, a, rows, columns);
  t.Apart(0, std::min(rows, columns), [&](Value i) { t.Set(a, i, i, t.Real(1)); });
  return a;
}

void SwapRows(Team& t, const Matrix& a, Value i, Value j, Operand columns) {
  if (!a) return;
  t.Along(0, columns, [&](const Span& s) {
    const Number held = t.Get(a, i, s);
    t.Set(a, i, s, t.Get(a, j, s));
    t.Set(a, j, s, held);
  });
}

void SwapColumns(Team& t, const Matrix& a, Value i, Value j, Operand rows) {
  t.Apart(0, rows, [&](Value row) {
    const Number held = t.Get(a, row, i);
    t.Set(a, row, i, t.Get(a, row, j));
    t.Set(a, row, j, held);
  });
}

void UndoSwaps(Team& t, const Matrix& a, int64 rows, int64 columns, const Matrix& swaps, int64 count) {
  t.ForDown(0, count,
            [&](Value i) { t.AtIndex(t.Get(swaps, i).re, 0, rows, [&](Value j) { SwapRows(t, a, i, j, columns); }); });
}

Value IndexOfLargest(Team& t, Operand first, Operand last, const std::function<Value(const Span&)>& size) {
  const Value lowest = t.Real(-std::numeric_limits<double>::infinity());
  const Value none = t.Index(last);
  const Value largest =
      t.Reduce(Opcode::kMax, lowest, first, last, [&](const Span& s) { return s.Within(size(s), lowest); }).re;
  const Value found = t.Reduce(Opcode::kMin, none, first, last, [&](const Span& s) {
                         return s.Within(Select(Eq(size(s), largest), s.columns(), none), none);
                       }).re;
  return Select(found < none, found, t.Index(first));
}

void Sort(Team& t, const Matrix& keys, int64 length, bool descending,
          const std::function<void(Value i, Value j)>& swap) {
  t.For(0, length - 1, [&](Value i) {
    const Value next = IndexOfLargest(
        t, i, length, [&](const Span& s) { return descending ? t.Get(keys, s).re : -t.Get(keys, s).re; });
    t.AtIndex(next, i + 1, length, [&](Value j) {
      SwapColumns(t, keys, i, j, 1);
      swap(i, j);
    });
  });
}

}  // namespace ingot::linalg
