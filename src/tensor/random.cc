// Random numbers as ThreeFry of a key and each element's position, in the way that jax.random derives them.
#include <numbers>

#include "client/builder_state.h"
#include "ops/decompositions.h"
#include "tensor/tracing.h"

namespace ingot {
namespace {

using ir::Op;
using ops::Expr;
using ops::Exprs;
using tensor::Site;

Exprs Halves(Expr wide) { return {ops::Convert(wide >> 32, U32), ops::Convert(wide, U32)}; }

Expr OneInteger(Expr x) {
  if (!IsInteger(x->type()) || x->rank() > 0) Fail("expected one whole number");
  return x;
}

Exprs Block(Expr key, const Exprs& counter) {
  if (key->shape != ArrayShape(U32, {2})) Fail("expected a key, which is a u32[2] from RandomKey");
  return ops::ThreeFry({ops::Part(key, 0, 0), ops::Part(key, 0, 1)}, counter);
}

// Two words for each element.
Exprs Words(Expr key, const Dims& dims) {
  ValidateShape(ArrayShape(U64, dims));
  const bool is_short = Product(dims) <= std::numeric_limits<uint32>::max();
  const Expr positions = key.With(key.builder->Positions(is_short ? U32 : U64, dims));
  return Block(key, is_short ? Exprs{ops::Full(positions, 0), positions} : Halves(positions));
}

Expr Bits(Expr key, const Dims& dims, PrimitiveType type) {
  if (!IsUnsigned(type)) Fail("random bits are unsigned integers, not {}", InfoOf(type).name);
  const Exprs words = Words(key, dims);
  return type == U64 ? ops::Convert(words[0], U64) << 32 | ops::Convert(words[1], U64)
                     : ops::Convert(words[0] ^ words[1], type);
}

// Random bits fill the mantissa of a number from 1 to 2.
Expr Uniform(Expr key, const Dims& dims, PrimitiveType type) {
  if (type != F16 && type != BF16 && type != F32 && type != F64)
    Fail("expected f16, bf16, f32 or f64, found {}", InfoOf(type).name);
  const PrimitiveType bits = BitsTypeOf(type).value();
  const Expr one = ops::Bitcast(key.With(key.builder->Full(type, {}, 1)), bits);
  return ops::Bitcast(Bits(key, dims, bits) >> (InfoOf(type).bits - InfoOf(type).format.mantissa_bits) | one, type) - 1;
}

Tensor Drawn(const Site& site, const Tensors& operands, const std::function<Expr(const Exprs&)>& draw,
             bool is_weak = false) {
  return tensor::Attempt(site, operands, [&] {
    return tensor::Emit(site, operands, {is_weak}, [&](ir::Builder&, const Exprs& x) -> Exprs { return {draw(x)}; });
  })[0];
}

}  // namespace

Tensor RandomKey(const Tensor& seed, CallSite site) {
  return Drawn({"RandomKey", site}, {seed}, [](const Exprs& x) {
    const bool is_wide = ByteWidth(OneInteger(x[0])->type()) == 8;
    return ops::Stack(Halves(ops::Convert(is_wide ? x[0] : ops::Convert(x[0], U32), U64)), 0);
  });
}

Tensor SplitKey(const Tensor& key, int64 count, CallSite site) {
  return Drawn({"SplitKey", site}, {key}, [&](const Exprs& x) { return ops::Stack(Words(x[0], {count}), 1); });
}

Tensor FoldIn(const Tensor& key, const Tensor& number, CallSite site) {
  return Drawn({"FoldIn", site}, {key, number}, [](const Exprs& x) {
    const Expr low = ops::Convert(OneInteger(x[1]), U32);
    return ops::Stack(Block(x[0], {ops::Full(low, 0), low}), 0);
  });
}

Tensor RandomBits(const Tensor& key, ArraySlice<int64> dimensions, PrimitiveType type, CallSite site) {
  return Drawn({"RandomBits", site}, {key},
               [&](const Exprs& x) { return Bits(x[0], internal::ToDims(dimensions), type); });
}

Tensor RandomUniform(const Tensor& key, ArraySlice<int64> dimensions, std::optional<PrimitiveType> type,
                     CallSite site) {
  const auto draw = [&](const Exprs& x) { return Uniform(x[0], internal::ToDims(dimensions), type.value_or(F64)); };
  return Drawn({"RandomUniform", site}, {key}, draw, !type);
}

Tensor RandomNormal(const Tensor& key, ArraySlice<int64> dimensions, std::optional<PrimitiveType> type, CallSite site) {
  const auto draw = [&](const Exprs& x) {
    // Just above -1, where the inverse is infinite.
    const Expr uniform = Uniform(x[0], internal::ToDims(dimensions), WorkingType(type.value_or(F64)));
    const double lowest = std::ldexp(1.0, -InfoOf(uniform->type()).format.mantissa_bits - 1) - 1;
    return ops::Convert(ops::Apply(Op::kErfInv, uniform * 2 + lowest) * std::numbers::sqrt2, type.value_or(F64));
  };
  return Drawn({"RandomNormal", site}, {key}, draw, !type);
}

Tensor RandomInteger(const Tensor& key, ArraySlice<int64> dimensions, int32 limit, CallSite site) {
  return Drawn({"RandomInteger", site}, {key}, [&](const Exprs& x) {
    if (limit < 1) Fail("the limit is {}, expected a positive one", limit);
    return ops::Convert(ops::Apply(Op::kMulHigh, Bits(x[0], internal::ToDims(dimensions), U64), limit), S32);
  });
}

}  // namespace ingot
