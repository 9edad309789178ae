#include "backends/linalg/rotations.h"

#include <cmath>

#include "backends/linalg/moves.h"

namespace ingot::linalg {
namespace {

constexpr int64 kNotedSweeps = 32;

std::array<Value, 2> Rotated(const Rotation& r, Value x, Value y) {
  return {MulAdd(r.c, x, r.s * y), SubtractProduct(r.c * y, r.s, x).re};
}

// Two sweeps share a pass, the second one row behind the first.
void ApplySweeps(Team& t, Value left, Value right, Matrix rows, Matrix cosines, Matrix sines, Matrix ranges,
                 Value count) {
  t.Along(left, right, [&](const Span& s) {
    t.b.For(t.b.Int(0), count, 2, [&](Value sweep) {
      const auto bound = [&](int field) { return Convert(t.Get(ranges, 2 * sweep + field).re, Scalar::kI64); };
      const auto rotation = [&](int which, Value i) {
        return Rotation{t.Get(cosines, sweep + which, i).re, t.Get(sines, sweep + which, i).re};
      };
      const Value first = Min(bound(0), bound(2));
      const Value last = Max(bound(1), bound(3));
      const auto start = Rotated(rotation(0, first), t.Get(rows, first, s).re, t.Get(rows, first + 1, s).re);
      const std::array carried = {t.Hold(start[1]), t.Hold(start[0])};
      const auto follow = [&](Value i, Value next) {
        const auto [done, rest] = Rotated(rotation(1, i), *carried[1], next);
        t.Set(rows, i, s, done);
        carried[1].Set(rest);
      };
      t.For(first + 1, last, [&](Value i) {
        const auto [passed, rest] = Rotated(rotation(0, i), *carried[0], t.Get(rows, i + 1, s).re);
        carried[0].Set(rest);
        follow(i - 1, passed);
      });
      follow(last - 1, *carried[0]);
      t.Set(rows, last, s, *carried[1]);
    });
  });
}

}  // namespace

Rotation RotationFor(Team& t, Value x, Value y) {
  const auto [epsilon, tiny] = t.limits();
  const Value squares = MulAdd(x, x, y * y);
  const Value length = Sqrt(squares);
  const std::array parts = {t.Hold(x / length), t.Hold(y / length), t.Hold(length)};
  t.WhenRare(squares < tiny / epsilon, [&] {
    const Value size = Abs(x) + Abs(y);
    const Value scaled_x = Select(size > 0, x * InversePowerOfTwo(size), 1);
    const Value scaled_y = y * InversePowerOfTwo(size);
    const Value scaled = Sqrt(MulAdd(scaled_x, scaled_x, scaled_y * scaled_y));
    parts[0].Set(scaled_x / scaled);
    parts[1].Set(scaled_y / scaled);
    parts[2].Set(Select(size > 0, scaled * PowerOfTwo(size), 0));
  });
  return {*parts[0], *parts[1], *parts[2]};
}

RotationProduct::RotationProduct(Team& t, int64 order, bool is_wanted) : t_(t), order_(order) {
  if (!is_wanted) return;
  rows_ = NewIdentity(t, order, order, false);
  if (!t.form.defers_rotations) return;
  cosines_ = t.NewMatrix(kNotedSweeps, order, false);
  sines_ = t.NewMatrix(kNotedSweeps, order, false);
  ranges_ = t.NewIndices(2 * kNotedSweeps);
  noted_ = t.b.NewVariable(t.b.Int(0));
}

void RotationProduct::Sweep(Value first, Value last, const Action& body) {
  if (!ranges_) return body();
  const Value number = noted_.Get();
  t_.Set(ranges_, 2 * number, t_.Index(first));
  t_.Set(ranges_, 2 * number + 1, t_.Index(last));
  t_.Along(0, order_, [&](const Span& s) {
    t_.Set(cosines_, number, s, t_.Real(1));
    t_.Set(sines_, number, s, t_.Real(0));
  });
  body();
  noted_.Set(number + 1);
  t_.When(Eq(number + 1, kNotedSweeps), [&] { Flush(); });
}

void RotationProduct::Rotate(Value i, const Rotation& rotation) {
  if (ranges_) {
    t_.Set(cosines_, noted_.Get(), i, rotation.c);
    t_.Set(sines_, noted_.Get(), i, rotation.s);
  } else if (rows_) {
    t_.Along(0, order_, [&](const Span& s) {
      const auto [upper, lower] = Rotated(rotation, t_.Get(rows_, i, s).re, t_.Get(rows_, i + 1, s).re);
      t_.Set(rows_, i, s, upper);
      t_.Set(rows_, i + 1, s, lower);
    });
  }
}

void RotationProduct::Flush() {
  const Value count = noted_.Get();
  const Value length = Convert(t_.Get(ranges_, 1).re - t_.Get(ranges_, 0).re, Scalar::kI64);
  t_.Share(0, order_, t_.strip(), count * length * (4 * order_ / t_.form.width), ApplySweeps, rows_, cosines_, sines_,
           ranges_, count);
  noted_.Set(t_.b.Int(0));
}

Matrix RotationProduct::Finish() {
  if (!ranges_) return rows_;
  t_.When(Eq(noted_.Get() & 1, 1), [&] { Sweep(t_.b.Int(0), t_.b.Int(1), [] {}); });
  Flush();
  return rows_;
}

}  // namespace ingot::linalg
