// Reduction to Hessenberg form, then QR iteration with Francis's double shift, or with one complex shift.
#include "backends/linalg/schur.h"

#include "backends/linalg/iteration.h"
#include "backends/linalg/reflectors.h"
#include "backends/linalg/rotations.h"

namespace ingot::linalg {
namespace {

Reflectors ReduceToHessenberg(Team& t, const Matrix& a, int64 n) {
  const bool is_complex = static_cast<bool>(a.im);
  const Matrix v = t.NewMatrix(n, n, is_complex);
  const Matrix taus = t.NewVector(n, is_complex);
  const Matrix column = t.NewVector(n, is_complex);
  t.For(0, n - 1, [&](Value k) {
    const Value next = k + 1;
    Copy(t, column.At(0, next), a.At(next, k).Transposed(), 1, n - next);
    const Reflector h = MakeReflector(t, column, v.Row(k), next, n);
    t.Set(taus, k, h.tau);
    ReflectColumns(t, a, {next, n}, {next, n}, v.Row(k), Conjugate(h.tau));
    ReflectRows(t, a, {0, n}, {next, n}, v.Row(k).Conjugated(), h.tau);
    t.Apart(next, n, [&](Value i) { t.Set(a, i, k, Select(Eq(i, next), h.beta, 0)); });
  });
  return {v.At(0, 1).Transposed(), taus, n - 1, n - 1};
}

// Replaces a few neighbouring rows, or columns, by what `mix` makes of their elements.
using Mix = std::function<std::vector<Number>(std::vector<Number>)>;

void MixAt(Team& t, const Matrix& a, Value k, int count, const Span& s, const Mix& mix) {
  std::vector<Number> x;
  for (int i = 0; i < count; ++i) x.push_back(t.Get(a, k + i, s));
  x = mix(std::move(x));
  for (int i = 0; i < count; ++i) t.Set(a, k + i, s, x[i]);
}

// Applies g to the columns from k on, within `rows`, and its adjoint to those rows, as far as column `right`.
void Transform(Team& t, const Similarity& a, Value k, int count, const Range& rows, Operand right, const Mix& g) {
  t.Along(k, right, [&](const Span& s) { MixAt(t, a.h.Conjugated(), k, count, s, g); });
  t.Apart(rows.first, rows.last, [&](Value i) { MixAt(t, a.h.Transposed(), k, count, {i}, g); });
  if (a.vectors) t.Along(0, a.order, [&](const Span& s) { MixAt(t, a.vectors, k, count, s, g); });
}

class HessenbergIteration {
 public:
  HessenbergIteration(Team& t, const Similarity& a, bool is_whole)
      : t_(t), a_(a), is_whole_(is_whole), shifts_(a.h.im ? 1 : 2) {}

  Value Run() {
    Team& t = t_;
    const int64 most = MostSweeps(a_.order);
    const Team::Variable sweeps = t.Hold(t.Index(0));
    const Team::Variable bottom = t.Hold(t.Index(a_.order - 1));  // of the rows that have not converged
    t.ForDown(0, a_.order, [&](Value last) {
      t.When(Eq(*bottom, t.Index(last)), [&] {
        const Team::Variable first = t.Hold(t.Index(last));
        const Team::Variable tries = t.Hold(t.Index(0));
        const auto is_open = [&] {
          first.Set(Split(last, *sweeps >= most / 3));
          return (*first <= t.Index(last - shifts_)) & (*sweeps < most);
        };
        t.While(is_open, [&] {
          tries.Set(*tries + 1);
          sweeps.Set(*sweeps + 1);
          Chase(*first, last, Shift(last, Eq(*tries & 7, 0)));
        });
        if (shifts_ == 2) t.When(Eq(*first, t.Index(last - 1)), [&] { Standardize(last - 1); });
        bottom.Set(*first - 1);
      });
    });
    return *sweeps < most;
  }

 private:
  Number H(Value i, Value j) const { return t_.Get(a_.h, i, j); }

  // Clears the last negligible element below the diagonal, and gives its row, or 0.
  Value Split(Value last, Value is_absolute) {
    Team& t = t_;
    const double epsilon = t.limits().epsilon;
    const double least = t.limits().tiny / epsilon;
    const Team::Variable first = t.Hold(t.Index(0));
    t.ForDown(1, last + 1, [&](Value k) {
      const Value below = Size(H(k, k - 1));
      const Value diagonal = Size(H(k - 1, k - 1)) + Size(H(k, k));
      const Value beside = Select(diagonal > 0, diagonal, Size(H(k + 1, k)) + Size(H(k - 1, Max(k - 2, 0))));
      const Value floor = Select(is_absolute, t.Real(epsilon), least);
      t.When(Eq(*first, 0) & (below <= Max(beside * epsilon, floor)), [&] {
        // Ahues and Tisseur's test, which keeps the digits of small eigenvalues.
        const Value gap = Size(H(k - 1, k - 1) - H(k, k));
        const Value above = Size(H(k - 1, k));
        const Value scale = InversePowerOfTwo(Max(Max(below, above), Max(gap, Size(H(k, k)))));
        const Value is_weak = below * (above * scale) <= Max(epsilon * gap * (Size(H(k, k)) * scale), least);
        t.When(is_weak | (below <= floor), [&] {
          first.Set(t.Index(k));
          t.Set(a_.h, k, k - 1, t.Real(0));
        });
      });
      t.BreakUnless(Eq(*first, 0));
    });
    return *first;
  }

  // The eigenvalue of the last two rows that is nearer to the corner. An exceptional one breaks a cycle.
  Number Shift(Value last, Value is_exceptional) const {
    const Number corner = H(last, last);
    const Number above = H(last - 1, last);
    const Number below = H(last, last - 1);
    const Number gap = (H(last - 1, last - 1) - corner) * t_.Real(0.5);
    const Value size = Size(gap) + Size(above) + Size(below);
    const Value scale = InversePowerOfTwo(size);
    const Number half = gap * scale;
    const Number product = (above * scale) * (below * scale);
    const Number square = AddProduct(product, half, half);
    const Number root = ComplexRoot({square.re, square.im ? square.im : t_.Real(0)});
    const Number far = half + Where((Conjugate(half) * root).re < 0, -root, root);
    const Number usual = corner - Where(Size(far) > 0, product / far, t_.Real(0)) * PowerOfTwo(size);
    const Value step = Size(below) + (shifts_ == 2 ? Size(H(last - 1, last - 2)) : t_.Real(0));
    return Where(is_exceptional, corner + Number(step * 0.75, step * 0.66), usual);
  }

  // The first column of h - shift, or in a real matrix of its product with its conjugate, up to a factor.
  std::vector<Number> FirstColumn(Value k, Number shift) const {
    if (shifts_ == 1) return {H(k, k) - shift, H(k + 1, k)};
    const Value top = H(k, k).re - shift.re;
    const Value scale = InversePowerOfTwo(Abs(top) + Abs(shift.im) + Abs(H(k + 1, k).re));
    const Value below = H(k + 1, k).re * scale;
    return {below * H(k, k + 1).re + top * (top * scale) + shift.im * (shift.im * scale),
            below * (top + (H(k + 1, k + 1).re - shift.re)), below * H(k + 2, k + 1).re};
  }

  // In the last step the bulge's third element is zero, and its third row and column do not change.
  void Chase(Value first, Value last, Number shift) {
    Team& t = t_;
    const Value start = t.Least(first);
    const int count = shifts_ + 1;
    const auto step = [&](Value k) {
      const Value is_first = Eq(first, t.Index(k));
      const Value before = Max(k - 1, 0);
      std::vector<Team::Variable> held;
      for (int i = 0; i < count; ++i) held.push_back(t.Hold(H(k + i, before)));
      t.When(is_first, [&] {
        const std::vector<Number> column = FirstColumn(k, shift);
        for (int i = 0; i < count; ++i) held[i].Set(column[i]);
      });
      const auto sum = [&](const std::function<Value(Number)>& term) {
        return count == 2 ? term(held[1].Get()) : term(held[1].Get()) + term(held[2].Get());
      };
      const Reflector h = ReflectorFor(t, held[0].Get(), sum(Size),
                                       [&](Value scale) { return sum([&](Number x) { return Squared(x * scale); }); });
      std::vector<Number> v(count);
      for (int i = 1; i < count; ++i) v[i] = h.ElementFor(held[i].Get());
      const Range rows{is_whole_ ? t.b.Int(0) : start, Min(k + count, last) + 1};
      Transform(t, a_, k, count, rows, is_whole_ ? t.b.Int(a_.order) : last + 1, [&](std::vector<Number> x) {
        Number weight = x[0];
        for (int i = 1; i < count; ++i) weight = AddProduct(weight, v[i], x[i]);
        weight = weight * h.tau;
        x[0] = x[0] - weight;
        for (int i = 1; i < count; ++i) x[i] = SubtractProduct(x[i], Conjugate(v[i]), weight);
        return x;
      });
      t.When(~is_first, [&] {
        for (int i = 0; i < count; ++i) t.Set(a_.h, k + i, before, i == 0 ? h.beta : t.Real(0));
      });
    };
    t.For(start, last,
          [&](Value k) { t.When(t.form.lanes == 1 ? t.b.Bool(true) : first <= t.Index(k), [&] { step(k); }); });
  }

  // Of a real block of order 2. Equalizing its diagonal may show that its eigenvalues are real after all.
  void Standardize(Value k) {
    Team& t = t_;
    const Value next = k + 1;
    const auto is_complex = [&](Value gap, Value above, Value below) {
      const Value scale = InversePowerOfTwo(Abs(gap) + Abs(above) + Abs(below));
      return Select(Eq(gap, 0), ((above < 0) & (below > 0)) | ((above > 0) & (below < 0)),
                    Squared(gap * scale) + (above * scale) * (below * scale) < 0);
    };
    const auto gap = [&] { return (H(k, k).re - H(next, next).re) * 0.5; };
    t.When(is_complex(gap(), H(k, next).re, H(next, k).re), [&] {
      const Value sum = H(k, next).re + H(next, k).re;
      const Rotation twice = RotationFor(t, Abs(sum), gap() * CopySign(2, -sum));
      const Value c = Sqrt((1 + twice.c) * 0.5);
      RotateBasis(t, a_, k, c, twice.s / (c + c));
      const Value mean = (H(k, k).re + H(next, next).re) * 0.5;
      for (const Value i : {k, next}) t.Set(a_.h, i, i, mean);
    });
    const Value half = gap();
    const Value above = H(k, next).re;
    const Value below = H(next, k).re;
    t.When(~is_complex(half, above, below) & Ne(below, 0), [&] {
      const Value size = Abs(half) + Abs(above) + Abs(below);
      const Value scale = InversePowerOfTwo(size);
      const Value root = Sqrt(Max(Squared(half * scale) + (above * scale) * (below * scale), 0)) * PowerOfTwo(size);
      const Value far = half + CopySign(root, half);
      const Value corner = H(next, next).re;
      const Rotation r = RotationFor(t, far, below);
      RotateBasis(t, a_, k, r.c, r.s);
      t.Set(a_.h, k, k, corner + far);
      t.Set(a_.h, next, next, corner - Select(Ne(far, 0), above / far * below, 0));
      t.Set(a_.h, next, k, t.Real(0));
    });
  }

  Team& t_;
  const Similarity& a_;
  const bool is_whole_;
  const int shifts_;
};

}  // namespace

Similarity NewSimilarity(Team& t, int64 order, bool is_complex, bool has_vectors) {
  const auto zeros = [&] {
    const Matrix a = t.NewMatrix(order + 1, order + 1, is_complex);
    Clear(t, a, order + 1, order + 1);
    return a;
  };
  const Matrix h = zeros();
  return {h, has_vectors ? zeros() : Matrix(), order};
}

void RotateBasis(Team& t, const Similarity& a, Value k, Number c, Value s) {
  Transform(t, a, k, 2, {0, k + 2}, a.order, [&](const std::vector<Number>& x) {
    return std::vector{AddProduct(c * x[0], s, x[1]), SubtractProduct(Conjugate(c) * x[1], s, x[0])};
  });
}

Value ReduceToSchurForm(Team& t, const Similarity& a, bool is_whole) {
  const int64 n = a.order;
  const Team::Variable has_converged = t.Hold(t.b.Bool(true));
  SolveByLapackOr(t, t.b.Bool(true), runtime::LapackProblem::kSchur, n, {a.h, {}, a.vectors.Transposed(), {}}, [&] {
    const Reflectors q = ReduceToHessenberg(t, a.h, n);
    if (a.vectors) {
      const Matrix z = NewIdentity(t, n, n, static_cast<bool>(a.h.im));
      ApplyReflectors(t, q, z.Row(1), n, Application::kToIdentity);
      Copy(t, a.vectors, z.Transposed(), n, n);
    }
    has_converged.Set(HessenbergIteration(t, a, is_whole).Run());
  });
  return *has_converged;
}

void EmitHessenberg(Team& t, const Problem& p) {
  const int64 n = p.operands[0].rows;
  const Matrix a = Clone(t, p.operands[0], n, n);
  const Reflectors q = ReduceToHessenberg(t, a, n);
  t.Apart(2, n, [&](Value i) { t.For(0, i - 1, [&](Value j) { t.Set(a, i, j, t.Get(q.columns, i - 1, j)); }); });
  Deliver(t, p.results[0], a);
  Deliver(t, p.results[1], q.taus);
}

}  // namespace ingot::linalg
