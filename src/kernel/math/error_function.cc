#include "kernel/math/coefficients.h"
#include "kernel/math/math.h"
#include "kernel/math/pieces.h"

namespace ingot::kernel::math {
namespace {

// erfc(a) * exp(a^2), for a >= 0.
Value ScaledErfc(Value a) {
  if (PrefersPieces(a)) return Piecewise(a, kErfcPieces, kErfcPiecesStep);
  return Polynomial(a / (a + 4) - 0.5, kErfc32, kErfc64) / MulAdd(a, 2, 1);
}

}  // namespace

Value Erf(Value x) {
  const Value a = Abs(x);
  if (PrefersPieces(x)) return CopySign(Piecewise(a, kErfPieces, kErfPiecesStep), x);
  const Value near_zero = MulAdd(Polynomial(a * a, kErf32, kErf64), a, a);
  const auto [n, r] = ReduceByLn2(Polynomial(AtMost(a, ByType(x, 4, 6)) - 1, kErfTail32, kErfTail64));
  return CopySign(Select(a < 1, near_zero, MulAdd(-ExpOfReduced(r), PowerOfTwo(n), 1)), x);
}

Value Erfc(Value x) {
  const double vanishes_from = ByType(x, 10.1, 27.3);
  const Value vanishes = Abs(x) > vanishes_from;
  const Value a = Select(vanishes, 0, Abs(x));
  // Rounding the square would cost as many units in the last place as the square is large.
  const Pair square = ExactProduct(a, a);
  const auto [n, r] = ReduceByLn2(-square.high);
  const Value reduced = r - square.low;
  const Value expm1 = MulAdd(Polynomial(reduced, kExp32, kExp64), reduced, 1) * reduced;
  const Value scaled = ScaledErfc(a);
  const Value tail = Select(vanishes, 0, TimesPowerOfTwo(MulAdd(scaled, expm1, scaled), n));
  return Select(x < 0, 2 - tail, Select(Eq(x, 0), 1, tail));
}

Value ErfInv(Value x) {
  Builder& b = x.builder();
  const Value w = -Log(b.target().has_fma ? MulAdd(-x, x, 1) : (1 - x) * (1 + x));
  const Value central = Polynomial(w - 3, kErfInv32, kErfInv64);
  const Variable factor = b.NewVariable(central);
  const Value far = w > 6;  // one in 800 of the inputs that make normal random numbers
  b.IfRare(b.Any(far), [&] {
    const Value tail = Polynomial(Sqrt(w) - 4, kErfInvTail32, kErfInvTail64);
    factor.Set(Select(far, Select(w < INFINITY, tail, w), central));
  });
  return factor.Get() * x;
}

}  // namespace ingot::kernel::math
