#include <numbers>

#include "kernel/integers.h"
#include "kernel/math/coefficients.h"
#include "kernel/math/math.h"
#include "kernel/math/pieces.h"

namespace ingot::kernel::math {
namespace {

constexpr double kHalfPi = std::numbers::pi / 2;

// x = quadrant * pi / 2 + r, with |r| <= pi / 4. Only the quadrant's two low bits count.
struct Angle {
  Value r;
  Value quadrant;
};

// Payne and Hanek's reduction. For x = m * 2^e with a whole m, the bits of 2 / pi above 2^(1 - e) add only whole turns.
// The next ones times m give the angle as a fixed-point number, in which 2^64 is a turn.
Angle ReduceLarge(Value x) {
  Builder& b = x.builder();
  const int mantissa_bits = IsF32(x) ? 23 : 52;
  const int64 leading_one = int64{1} << mantissa_bits;
  const Value bits = UConvert(BitsOf(x), Scalar::kI64);
  const Value m = (bits & (leading_one - 1)) | leading_one;
  const Value first_bit = (bits >> mantissa_bits) + (62 - mantissa_bits - (IsF32(x) ? 127 : 1023));
  const auto word = [&](int offset) {
    std::vector<int64> table(IsF32(x) ? 4 : 32);
    for (size_t i = 0; i < table.size() && i + offset < std::size(kTwoOverPiBits); ++i) {
      table[i] = static_cast<int64>(kTwoOverPiBits[i + offset]);
    }
    return b.Lookup(Scalar::kI64, std::move(table), first_bit >> 6);
  };
  const Value shift = first_bit & 63;
  const auto window = [&](int i) { return (word(i) << shift) | ((word(i + 1) >> 1) >> (shift ^ 63)); };

  Value turns = m * window(0);
  Value fraction;  // signed, in units of 2^-64 of the last place of `turns`
  if (IsF32(x)) {
    turns = turns + ((m * (window(1) >> 32)) >> 32);
  } else {
    const Value middle = m * window(1);
    fraction = middle + MultiplyHigh(m, window(2), /*is_signed=*/false);
    const Value carry = UConvert(ULt(fraction, middle), Scalar::kI64);
    turns = turns + MultiplyHigh(m, window(1), /*is_signed=*/false) + carry + (fraction >> 63);
  }
  const Value quadrant = (turns + (int64{1} << 61)) >> 62;
  Value rest = Convert(turns - (quadrant << 62), Scalar::kF64);
  if (fraction) rest = MulAdd(Convert(fraction, Scalar::kF64), 0x1p-64, rest);
  // Infinity must give NaN.
  return {Convert(rest * (kHalfPi * 0x1p-62), x.scalar()) + (x - x), Convert(quadrant, BitsOf(x).scalar())};
}

// One lane at a time, through memory. It is rarely run, and vectors of 64-bit integers take long to compile.
Angle ReduceLargeByLane(Value x) {
  if (x.lanes() == 1) return ReduceLarge(x);
  Builder& b = x.builder();
  const int64 width = BytesOf(x.scalar());
  const Value rests = b.Local(width * x.lanes());
  const Value quadrants = b.Local(width * x.lanes());
  b.Store(rests, x);
  b.For(x.lanes(), [&](Value lane) {
    const Angle angle = ReduceLarge(b.Load({x.scalar()}, b.Offset(rests, lane, width)));
    b.Store(b.Offset(rests, lane, width), angle.r);
    b.Store(b.Offset(quadrants, lane, width), angle.quadrant);
  });
  return {b.Load(x.type(), rests), b.Load(BitsOf(x).type(), quadrants)};
}

// For x >= 0.
Angle Reduce(Value x) {
  Builder& b = x.builder();
  const Rounded quadrant = RoundProduct(x, 1 / kHalfPi);
  Value r = x;
  if (b.target().has_fma) {
    for (const double part : IsF32(x) ? kHalfPiParts32 : kHalfPiParts64) r = MulAdd(quadrant.value, -part, r);
  } else {
    r = Convert(x, Scalar::kF64);
    for (const double part : kHalfPiShortParts) r = r - Convert(quadrant.value, Scalar::kF64) * part;
    r = Convert(r, x.scalar());
  }
  const Variable rest = b.NewVariable(r);
  const Variable turn = b.NewVariable(quadrant.low_bits);
  const Value large = x > ByType(x, 0x1p16, 0x1p22);
  b.IfRare(b.Any(large), [&] {
    const Angle angle = ReduceLargeByLane(x);
    rest.Set(Select(large, angle.r, r));
    turn.Set(Select(large, angle.quadrant, quadrant.low_bits));
  });
  return {rest.Get(), turn.Get()};
}

// `flip` has the sign bit set where the result is to be negated.
Value Negated(Value x, Value flip) { return FromBits(BitsOf(x) ^ (flip & BitsOf(Like(x, -0.0)))); }

// The second bit of the quadrant, in the place of the sign.
Value HalfTurn(Value quadrant) { return quadrant << (kernel::BitsOf(quadrant.scalar()) - 2); }

Value SinOrCos(Value r, Value quadrant) { return Select(Eq(quadrant & 1, 0), SinOfReduced(r), CosOfReduced(r)); }

// Scalar code mostly waits for each result, so a branch past the reduction repays itself. The bits are the same.
Value UnlessReduced(Value x, const std::function<Value()>& near_zero, const std::function<Value()>& general) {
  if (x.lanes() > 1 || TargetOf(x).has_groups()) return general();
  const Variable result = x.builder().NewVariable(x);
  x.builder().If(
      Abs(x) < 0.785, [&] { result.Set(near_zero()); }, [&] { result.Set(general()); });
  return result.Get();
}

// asin(a) below 1/2, and above it asin(sqrt((1 - a) / 2)), which is (pi / 2 - asin(a)) / 2.
Value ReducedAsin(Value a) {
  const Value small = a < 0.5;
  const Value square = Select(small, a * a, MulAdd(a, -0.5, 0.5));
  const Value root = Select(small, a, Sqrt(square));
  return MulAdd(Polynomial(square, kAsin32, kAsin64) * square, root, root);
}

// quarters * pi / 2 + x
Value PlusQuarterTurns(Value x, Value quarters) {
  const Coefficients half_pi = IsF32(x) ? kHalfPiParts32 : kHalfPiParts64;
  return quarters * half_pi[0] + MulAdd(quarters, half_pi[1], x);
}

}  // namespace

Value SinOfReduced(Value r) { return OddPolynomial(r, kSin32, kSin64); }

Value CosOfReduced(Value r) { return MulAdd(Polynomial(r * r, kCos32, kCos64), r * r, 1); }

Value Sin(Value x) {
  return UnlessReduced(
      x, [&] { return CopySign(SinOfReduced(x), x); },
      [&] {
        const Angle angle = Reduce(Abs(x));
        return Negated(SinOrCos(angle.r, angle.quadrant), HalfTurn(angle.quadrant) ^ BitsOf(x));
      });
}

Value Cos(Value x) {
  return UnlessReduced(
      x, [&] { return CosOfReduced(x); },
      [&] {
        const Angle angle = Reduce(Abs(x));
        return Negated(SinOrCos(angle.r, angle.quadrant + 1), HalfTurn(angle.quadrant + 1));
      });
}

Value Tan(Value x) {
  const Angle angle = Reduce(Abs(x));
  const Value tangent = OddPolynomial(angle.r, kTan32, kTan64);
  return Negated(Select(Eq(angle.quadrant & 1, 0), tangent, -1 / tangent), BitsOf(x));
}

Value Asin(Value x) {
  const Value reduced = ReducedAsin(Abs(x));
  return CopySign(Select(Abs(x) < 0.5, reduced, PlusQuarterTurns(reduced * -2, Like(x, 1))), x);
}

Value Acos(Value x) {
  const Value reduced = CopySign(ReducedAsin(Abs(x)), x);
  const Value small = Abs(x) < 0.5;
  return PlusQuarterTurns(Select(small, -reduced, reduced * 2), Select(small, 1, Select(x < 0, Like(x, 2), 0)));
}

Value Atan(Value x) { return Atan2(x, Like(x, 1)); }

Value Atan2(Value y, Value x) {
  const Value steep = Abs(y) > Abs(x);
  const Value low = Select(steep, Abs(x), Abs(y));
  const Value high = Select(steep, Abs(y), Abs(x));
  // Two zeros count as level, and two infinities as a diagonal.
  const Value slope = Select(Eq(low, high), Select(Eq(low, 0), low, 1), low / high);
  const Value reduced = OddPolynomial(slope, kAtan32, kAtan64);
  const Value leftward = BitsOf(x) < 0;
  const Value quarters = Select(steep, 1, Select(leftward, Like(x, 2), 0));
  return CopySign(PlusQuarterTurns(Select(steep ^ leftward, -reduced, reduced), quarters), y);
}

}  // namespace ingot::kernel::math
