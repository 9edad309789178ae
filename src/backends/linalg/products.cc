#include "backends/linalg/products.h"

namespace ingot::linalg {
namespace {

// A panel of b stays in the first cache, and a task's rows of `a` in the second.
constexpr int64 kBlockSteps = 128;
constexpr int64 kTaskRows = 128;
constexpr int64 kMostTaskPanels = 8;
constexpr int64 kSolvedRows = 8;

// Rows past the last repeat it, so they store the same values again.
void MultiplyTile(Team& t, const Matrix& c, Value sign, const Matrix& a, const Matrix& b, Value rows, Value steps,
                  int64 vectors) {
  const auto span = [&](int64 v) { return Span{t.b.Int(v * t.form.width), t.form.width}; };
  const auto row = [&](int64 r) { return r == 0 ? t.b.Int(0) : Min(rows - 1, r); };
  std::vector<Team::Variable> sums;
  for (int64 i = 0; i < t.form.tile_rows * vectors; ++i) {
    sums.push_back(t.Hold(t.Zero(c, span(0))));
    t.b.Prefetch(c.At(row(i / vectors), span(i % vectors).start).re, 1);
  }
  // A loop that might not run, or multiplications in its addresses, would make LLVM spill the sums.
  const kernel::Variable a_offset = t.b.NewVariable(t.b.Int(0));
  const kernel::Variable b_row = t.b.NewVariable(b.re);
  const kernel::Variable left = t.b.NewVariable(steps);
  const Matrix by_offsets{a.re, {}, a.scalar, a.row_stride, t.b.Int(1)};
  t.b.Loop([&] {
    const Value k = a_offset.Get();
    const Matrix step{b_row.Get(), {}, b.scalar, b.row_stride, b.column_stride};
    std::vector<Number> panel;
    for (int64 v = 0; v < vectors; ++v) panel.push_back(t.Get(step, span(v)));
    for (int64 r = 0; r < t.form.tile_rows; ++r) {
      const Number factor = t.Get(by_offsets, row(r), k);
      for (int64 v = 0; v < vectors; ++v)
        sums[r * vectors + v].Set(AddProduct(sums[r * vectors + v].Get(), factor, panel[v]));
    }
    a_offset.Set(k + a.column_stride);
    b_row.Set(step.Row(1).re);
    left.Set(left.Get() - 1);
    t.b.BreakIf(Eq(left.Get(), 0));
  });
  for (int64 v = 0; v < vectors; ++v) {
    std::vector<Number> totals;
    for (int64 r = 0; r < t.form.tile_rows; ++r)
      totals.push_back(AddProduct(t.Get(c, row(r), span(v)), sign, sums[r * vectors + v].Get()));
    for (int64 r = 0; r < t.form.tile_rows; ++r) t.Set(c, row(r), span(v), totals[r]);
  }
}

// The strides of `a` come apart from it, so that one function serves every view. Of each column, only the rows less
// than `depth` below the diagonal are wanted.
void MultiplyTasks(Team& t, Value first, Value last, Matrix c, Value sign, Value a_start, Value a_row_stride,
                   Value a_column_stride, Matrix b, Value rows, Value columns, Value steps, Value depth,
                   Value task_columns) {
  const Matrix a{a_start, {}, c.scalar, a_row_stride, a_column_stride};
  const int64 panel_columns = t.form.tile_vectors * t.form.width;
  const Matrix packed{
      t.b.Local(kBlockSteps * panel_columns * BytesOf(c.scalar)), {}, c.scalar, t.b.Int(panel_columns), t.b.Int(1)};
  const Value tasks_in_row = (columns + task_columns - 1) / task_columns;
  const auto multiply_panel = [&](Value top, Value bottom, Value k, Value j, int64 vectors) {
    const Value count = Min(steps - k, kBlockSteps);
    const Value packs = bottom - top > 2 * t.form.tile_rows;
    Matrix panel = b.At(k, j);
    t.When(packs, [&] {
      t.For(0, count, [&](Value i) {
        for (int64 v = 0; v < vectors; ++v) {
          const Span span{t.b.Int(v * t.form.width), t.form.width};
          t.Set(packed, i, span, t.Get(panel, i, span));
        }
      });
    });
    panel.re = Select(packs, packed.re, panel.re);
    panel.row_stride = Select(packs, packed.row_stride, panel.row_stride);
    t.b.For(top, bottom, t.form.tile_rows,
            [&](Value i) { MultiplyTile(t, c.At(i, j), sign, a.At(i, k), panel, bottom - i, count, vectors); });
  };
  t.For(first, last, [&](Value task) {
    const Value top = task / tasks_in_row * kTaskRows;
    const Value left = (task - task / tasks_in_row * tasks_in_row) * task_columns;
    const Value right = Min(left + task_columns, columns);
    t.b.For(t.b.Int(0), steps, kBlockSteps, [&](Value k) {
      t.b.For(left, right, panel_columns, [&](Value j) {
        const Value bottom = Min(Min(top + kTaskRows, rows), j + panel_columns + depth);
        const Value needed = Min((right - j + (t.form.width - 1)) / t.form.width, t.form.tile_vectors);
        for (int64 vectors = 1; vectors <= t.form.tile_vectors; ++vectors)
          t.When(Eq(needed, vectors), [&] { multiply_panel(top, bottom, k, j, vectors); });
      });
    });
  });
}

void MultiplyPlanes(Team& t, Matrix c, Value sign, Value a_start, Value a_row_stride, Value a_column_stride, Matrix b,
                    Value rows, Value columns, Value steps, Value depth) {
  t.When(Min(rows, columns) > 0, [&] {
    const int64 panel_columns = t.form.tile_vectors * t.form.width;
    const Value row_tasks = (rows + (kTaskRows - 1)) / kTaskRows;
    const Value panels = (columns + (panel_columns - 1)) / panel_columns;
    const Value task_panels = Min(Max(row_tasks * panels / (8 * t.form.threads), 1), kMostTaskPanels);
    const Value cycles = rows * steps * ((columns + (t.form.width - 1)) / t.form.width);
    t.Share(0, row_tasks * ((panels + task_panels - 1) / task_panels), 1, cycles, MultiplyTasks, c, sign, a_start,
            a_row_stride, a_column_stride, b, rows, columns, steps, depth, task_panels * panel_columns);
  });
}

void Substitute(Team& t, const Matrix& a, const Matrix& b, Value order, Value columns, bool unit_diagonal) {
  t.Along(0, columns, [&](const Span& s) {
    t.For(0, order, [&](Value i) {
      const Team::Variable x = t.Hold(t.Get(b, i, s));
      t.For(0, i, [&](Value j) { x.Set(SubtractProduct(x.Get(), t.Get(a, i, j), t.Get(b, j, s))); });
      t.Set(b, i, s, unit_diagonal ? x.Get() : x.Get() / t.Get(a, i, i));
    });
  });
}

void SolveColumns(Team& t, Value first, Value last, Matrix a, Matrix all, Value order, bool unit_diagonal) {
  const Matrix b = all.At(0, first);
  const Value columns = last - first;
  if (!t.form.is_blocked) return Substitute(t, a, b, order, columns, unit_diagonal);
  t.b.For(t.b.Int(0), order, kSolvedRows, [&](Value top) {
    const Value done = top + kSolvedRows;
    const Value half = HalfEndingAt(done);
    Substitute(t, a.At(top, top), b.Row(top), Min(order - top, kSolvedRows), columns, unit_diagonal);
    MultiplyAdd(t, b.Row(done), -1, a.At(done, done - half), b.Row(done - half),
                {Min(order - done, half), columns, half});
  });
}

// Columns need nothing of each other, so threads divide them if there are enough, and otherwise each product.
void SolveBlocks(Team& t, Matrix a, Matrix b, Value order, Value columns, bool unit_diagonal) {
  const int64 grain = 2 * t.form.tile_vectors * t.form.width;
  const auto together = [&] { SolveColumns(t, t.b.Int(0), columns, a, b, order, unit_diagonal); };
  const auto apart = [&] {
    t.Share(0, columns, grain, order * (order + 2 * kSolvedRows) * columns / (2 * t.form.width), SolveColumns, a, b,
            order, unit_diagonal);
  };
  t.form.threads == 1 ? together() : t.When(columns >= grain * t.form.threads, apart, together);
}

}  // namespace

void MultiplyAdd(Team& t, const Matrix& c, double sign, const Matrix& a, const Matrix& b, const ProductSizes& sizes,
                 bool is_upper) {
  if (!t.form.is_blocked) {
    return t.Along(0, sizes.columns, [&](const Span& s) {
      t.For(0, sizes.rows, [&](Value i) {
        const Team::Variable sum = t.Hold(t.Zero(c, s));
        t.For(0, sizes.steps, [&](Value k) { sum.Set(AddProduct(sum.Get(), t.Get(a, i, k), t.Get(b, k, s))); });
        t.Set(c, i, s, AddProduct(t.Get(c, i, s), t.Real(sign), sum.Get()));
      });
    });
  }
  const Value rows = t.Position(sizes.rows);
  for (const bool a_part : {false, true}) {
    for (const bool b_part : {false, true}) {
      if (!a.Plane(a_part) || !b.Plane(b_part)) continue;
      const bool flips = ((a_part && b_part) != (a_part && a.is_conjugated)) != (b_part && b.is_conjugated);
      t.Call(MultiplyPlanes, c.Plane(a_part != b_part), t.Real(flips ? -sign : sign), a.Plane(a_part).re, a.row_stride,
             a.column_stride, b.Plane(b_part), rows, t.Position(sizes.columns), t.Position(sizes.steps),
             is_upper ? t.b.Int(0) : rows);
    }
  }
}

void SolveLower(Team& t, const Matrix& a, const Matrix& b, Operand order, Operand columns, bool unit_diagonal) {
  t.Call(SolveBlocks, a, b, t.Position(order), t.Position(columns), unit_diagonal);
}

}  // namespace ingot::linalg
