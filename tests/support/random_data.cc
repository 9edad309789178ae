#include "support/random_data.h"

#include <cmath>

#include "interpreter/element.h"

namespace ingot::testing {
namespace {

uint64 WildBits(Random& random, PrimitiveType type) {
  const uint64 top = uint64{1} << (InfoOf(type).bits - 1);
  if (random.Percent(50)) return random.Bits();
  if (!IsFloat(type)) return random.OneOf<uint64>({0, 1, 2, 31, 32, ~uint64{0}, top, top - 1});
  if (random.Percent(20)) return random.OneOf<uint64>({1, top + 1, ElementBits(HighestValue(type), 0) - 1});
  return EncodeFloat(type, random.OneOf<double>({0.0, -0.0, 1, -1, 0.5, 2.5, HUGE_VAL, -HUGE_VAL, NAN}));
}

uint64 RandomBits(Random& random, PrimitiveType type, Flavor flavor) {
  const int64 limit = flavor == Flavor::kTame ? 3 : 100;
  if (flavor == Flavor::kWild && random.Percent(40)) return WildBits(random, type);
  if (!IsFloat(type)) return random.Between(IsSigned(type) ? -limit : 0, limit);
  return EncodeFloat(type,
                     flavor == Flavor::kTame ? static_cast<double>(random.Between(-3, 3)) : 8 * random.Fraction() - 4);
}

}  // namespace

uint64 Random::Bits() {
  uint64 z = state_ += 0x9E3779B97F4A7C15U;
  z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9U;
  z = (z ^ z >> 27) * 0x94D049BB133111EBU;
  return z ^ z >> 31;
}

Dims Random::Permutation(int64 count) {
  Dims order = Sequence(count);
  for (int64 i = 1; i < count; ++i) std::swap(order[i], order[Between(0, i)]);
  return order;
}

Dims Random::Subset(int64 count, int64 size) {
  Dims chosen = Permutation(count);
  chosen.resize(size);
  std::ranges::sort(chosen);
  return chosen;
}

Literal RandomLiteral(Random& random, const Shape& shape, Flavor flavor) {
  std::vector<Literal> leaves;
  for (const Shape& leaf : Leaves(shape)) {
    Literal array(WithDefaultLayout(leaf));
    const PrimitiveType part = RealTypeOf(leaf.element_type());
    const uint64 mask = ~uint64{0} >> (64 - InfoOf(part).bits);
    for (int64 i = 0, count = ElementCount(leaf); i < count; ++i) {
      interpreter::Element element{RandomBits(random, part, flavor) & mask};
      if (IsComplex(leaf.element_type())) element.imaginary = RandomBits(random, part, flavor) & mask;
      interpreter::Store(array, i, element);
    }
    leaves.push_back(StoredAs(array, leaf));
  }
  return FromLeaves(shape, std::move(leaves));
}

}  // namespace ingot::testing
