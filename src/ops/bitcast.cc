// A bitcast between types of unequal widths, as shifts.
#include "ops/decompositions.h"

namespace ingot::ops {
namespace {

PrimitiveType BitsType(PrimitiveType type) {
  const std::optional<PrimitiveType> bits = type == PRED ? PRED : BitsTypeOf(type);
  if (!bits) Unsupported("a bitcast between {} and a type of another width is not supported", InfoOf(type).name);
  return *bits;
}

// The position of each narrow piece's lowest bit, along the last dimension.
Expr Shifts(Builder& builder, PrimitiveType wide, const Dims& dims, int piece_bits) {
  return Expr(builder, builder.Iota(wide, dims, std::ssize(dims) - 1)) * piece_bits;
}

}  // namespace

Value UnequalBitcast(Expr x, PrimitiveType type) {
  Builder& builder = *x.builder;
  if (IsComplex(type)) {
    const Expr parts = Stack({Apply(Op::kReal, x), Apply(Op::kImag, x)}, x->rank());
    const Expr recut = x.With(UnequalBitcast(parts, RealTypeOf(type)));
    return Apply(Op::kComplex, Part(recut, recut->rank() - 1, 0), Part(recut, recut->rank() - 1, 1));
  }
  const int from = InfoOf(x->type()).bits;
  const int to = InfoOf(type).bits;
  const Expr bits = Bitcast(x, BitsType(x->type()));
  if (from > to) {
    const Dims dims = Joined(x->dims(), {from / to});
    const Expr pieces = Broadcast(bits, dims, Sequence(x->rank())) >> Shifts(builder, bits->type(), dims, to);
    return Bitcast(Convert(type == PRED ? pieces & 1 : pieces, BitsType(type)), type);
  }
  const PrimitiveType wide = BitsType(type);
  const Expr placed = Convert(bits, wide) << Shifts(builder, wide, x->dims(), from);
  return Bitcast(x.With(builder.Reduce(Op::kOr, placed, builder.Full(wide, {}, 0), {x->rank() - 1})), type);
}

}  // namespace ingot::ops
