#include "backends/linalg/team.h"

#include <limits>
#include <utility>

namespace ingot::linalg {
namespace {

// Combines the halves of a vector until it has this many lanes.
Value Folded(Opcode combiner, Value vector, int lanes) {
  kernel::Builder& b = vector.builder();
  for (int half = vector.lanes() / 2; half >= lanes; half /= 2) {
    vector =
        b.Apply(combiner, {b.Shuffle(vector, vector, Sequence(half)), b.Shuffle(vector, vector, Sequence(half, half))});
  }
  return vector;
}

Number OnParts(Number a, Number b, const std::function<Value(Value, Value)>& apply) {
  return {apply(a.re, b.re), a.im ? apply(a.im, b.im) : Value()};
}

}  // namespace

Value Span::columns() const {
  const Value narrow = Convert(start, Scalar::kI32);
  return width == 1 ? narrow : narrow + start.builder().IntVector(Scalar::kI32, Sequence(width));
}

Team::Variable::Variable(Team& team, Number initial) : team_(team), mask_(team.mask_) {
  const auto hold = [&](Value part) {
    return team.b.NewVariable(team.b.Splat(part, std::max(part.lanes(), team.form.lanes)));
  };
  re_ = hold(initial.re);
  if (initial.im) im_ = hold(initial.im);
}

void Team::Variable::Set(Number value) const {
  if (team_.mask_.id() != mask_.id()) value = Where(team_.mask_, value, Get());
  re_.Set(value.re);
  if (im_.slot) im_.Set(value.im ? value.im : team_.Real(0));
}

Number Team::Zero(const Matrix& like, const Span& span) const {
  const Value zero = b.Splat(b.Number(like.scalar, 0), span.width);
  return {zero, like.im ? zero : Value()};
}

Matrix Team::Allocate(Scalar scalar, int64 rows, int64 stride, bool is_complex) {
  const int64 pitch = services_.pitch * form.lanes;
  const auto plane = [&] { return services_.allocate(scalar, rows * stride * form.lanes); };
  const Value re = plane();
  return {re, is_complex ? plane() : Value(), scalar, b.Int(stride * pitch), b.Int(pitch)};
}

Matrix Team::NewMatrix(int64 rows, int64 columns, bool is_complex) {
  // Rows that are a large power of two apart would compete for the same few places in a cache.
  constexpr int64 kConflictingLines = 8;
  const int64 line = std::max<int64>(target::kLineBytes / BytesOf(real) / form.lanes, form.width);
  int64 stride = RoundUp(columns, form.width);
  if (stride % (kConflictingLines * line) == 0) stride += line;
  const Matrix a = Allocate(real, rows, stride, is_complex);
  const Span end{b.Int(columns / form.width * form.width), form.width};
  if (columns % form.width != 0) For(0, rows, [&](Value i) { Set(a, i, end, Zero(a)); });
  return a;
}

Matrix Team::NewRow(Scalar scalar, int64 length, bool is_complex) {
  const int64 padded = RoundUp(length + 1, form.width) + form.width;
  const Matrix row = Allocate(scalar, 1, padded, is_complex);
  Along(0, padded, [&](const Span& span) { Set(row, span, Zero(row)); });
  return row.At(0, form.width);
}

Number Team::Get(const Matrix& a, Operand row, const Span& span) const {
  const bool runs_back = span.width > 1 && a.column_stride.AsInteger() == -1;
  const Matrix at = a.At(row, runs_back ? span.start + (span.width - 1) : span.start);
  const auto load = [&](Value pointer) {
    const Value value = b.Load({a.scalar, span.width * form.lanes}, pointer);
    const Dims lanes = Sequence(span.width);
    return runs_back ? b.Shuffle(value, value, {lanes.rbegin(), lanes.rend()}) : value;
  };
  const Value re = load(at.re);
  const Number stored(re, at.im ? load(at.im) : Value());
  return a.is_conjugated ? Conjugate(stored) : stored;
}

void Team::Set(const Matrix& a, Operand row, const Span& span, Number value) {
  if (is_in_step()) return Apart(0, 1, [&](Value) { Set(a, row, span, value); });
  if (mask_) value = Where(mask_, value, Get(a, row, span));
  if (a.is_conjugated) value = Conjugate(value);
  const Matrix at = a.At(row, span.start);
  b.Store(at.re, b.Splat(value.re, span.width * form.lanes));
  if (at.im) b.Store(at.im, b.Splat(value.im ? value.im : Real(0), span.width * form.lanes));
}

void Team::ForDown(Operand first, Operand last, const PositionBody& body) {
  const Value ends = Position(first) + Position(last) - 1;
  For(first, last, [&](Value i) { body(ends - i); });
}

void Team::Under(Value mask, const Action& body) {
  const Value outer = std::exchange(mask_, mask);
  body();
  mask_ = outer;
}

void Team::When(Value condition, const Action& then, const Action& otherwise) {
  if (condition.lanes() == 1) return b.If(condition, then, otherwise);
  const Value mask = Masked(condition);
  b.If(b.Any(mask), [&] { Under(mask, then); });
  if (otherwise) When(~condition, otherwise);
}

void Team::WhenRare(Value condition, const Action& then) {
  if (condition.lanes() == 1) return b.IfRare(condition, then);
  const Value mask = Masked(condition);
  b.IfRare(b.Any(mask), [&] { Under(mask, then); });
}

void Team::While(const std::function<Value()>& condition, const Action& body) {
  if (form.lanes == 1) {
    return b.Loop([&] {
      b.BreakIf(~condition());
      body();
    });
  }
  const kernel::Variable running = b.NewVariable(b.Splat(Masked(b.Bool(true)), form.lanes));
  b.Loop([&] {
    Under(running.Get(), [&] { running.Set(Masked(condition())); });
    const Value mask = running.Get();
    b.BreakIf(~b.Any(mask));
    Under(mask, body);
  });
}

void Team::AtIndex(Value index, Operand first, Operand last, const PositionBody& body) {
  if (index.lanes() == 1) return body(Convert(index, Scalar::kI64));
  For(first, last, [&](Value i) { When(Eq(index, Index(i)), [&] { body(i); }); });
}

Value Team::Least(Value index) {
  if (mask_) index = Select(mask_, index, std::numeric_limits<int32>::max());
  return Convert(Folded(Opcode::kMin, index, 1), Scalar::kI64);
}

void Team::Apart(Operand first, Operand last, const PositionBody& body) {
  if (!is_in_step()) return For(first, last, body);
  b.Barrier();
  is_apart_ = true;
  b.For(Position(first) + b.ThreadNumber(), Position(last), b.target().group_size, body);
  is_apart_ = false;
  b.Barrier();
}

void Team::ForSpans(Value first, Value last, int unroll, const std::function<void(const Span&)>& body) {
  const int wide = form.width * unroll;
  const Value start = first & -form.width;
  const Value end = (last + (form.width - 1)) & -form.width;
  const Value rest = unroll == 1 ? start : start + (Max(end - start, 0) & -wide);
  if (unroll > 1) b.For(start, rest, wide, [&](Value column) { body({column, wide, first, last}); });
  b.For(rest, end, form.width, [&](Value column) { body({column, form.width, first, last}); });
}

void Team::Along(Operand first, Operand last, const std::function<void(const Span&)>& body) {
  if (form.width == 1) return Apart(first, last, [&](Value column) { body({column}); });
  ForSpans(Position(first), Position(last), form.unroll, body);
}

Number Team::Reduce(Opcode combiner, Number identity, Operand first, Operand last,
                    const std::function<Number(const Span&)>& term) {
  return ReduceEach(combiner, identity, 1, first, last, [&](int64, const Span& span, Number total) {
    return OnParts(term(span), total, [&](Value x, Value y) { return b.Apply(combiner, {x, y}); });
  })[0];
}

std::vector<Number> Team::ReduceEach(Opcode combiner, Number identity, int64 count, Operand first, Operand last,
                                     const std::function<Number(int64, const Span&, Number)>& step) {
  const int unroll = std::max(form.unroll / static_cast<int>(count), 1);
  const auto hold = [&](int width) {
    return Hold(OnParts(identity, identity, [&](Value x, Value) { return b.Splat(x, width); }));
  };
  std::vector<Variable> narrow;
  std::vector<Variable> wide;
  for (int64 i = 0; i < count; ++i) {
    narrow.push_back(hold(form.width));
    wide.push_back(unroll == 1 ? narrow[i] : hold(form.width * unroll));
  }
  ForSpans(Position(first), Position(last), unroll, [&](const Span& span) {
    const std::vector<Variable>& totals = span.width == form.width ? narrow : wide;
    for (int64 i = 0; i < count; ++i) totals[i].Set(step(i, span, totals[i].Get()));
  });
  std::vector<Number> results;
  for (int64 i = 0; i < count; ++i) {
    results.push_back(OnParts(narrow[i].Get(), wide[i].Get(), [&](Value x, Value y) {
      if (unroll > 1) x = b.Apply(combiner, {x, Folded(combiner, y, form.width)});
      return Folded(combiner, x, form.lanes);
    }));
  }
  return results;
}

}  // namespace ingot::linalg
