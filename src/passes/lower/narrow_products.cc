#include "passes/lower/narrow_products.h"

#include "index/element.h"
#include "ops/expr.h"
#include "passes/lower/beneath_views.h"
#include "passes/lower/lower.h"

namespace ingot::passes {
namespace {

using ir::Op;
using ir::Value;
using ops::Expr;

// Below these, preparing the operands costs more than the instructions save.
constexpr int64 kMinProductsInWords = 4096;
constexpr int64 kMinSumInWords = 8;
constexpr int64 kMinReuseInWords = 4;
constexpr int kMaxDepth = 16;

constexpr int64 kLargestExactFloat = int64{1} << 24;
// Below these, converting the operands and the result costs more than it saves.
constexpr int64 kMinSumInFloats = 32;
constexpr int64 kMinReuseInFloats = 8;
constexpr int64 kMaxPartsInFloats = 16;

bool HoldsBytes(ir::Value x) { return x->size() > 0 && IsInteger(x->type()) && InfoOf(x->type()).bits <= 8; }

int64 LargestMagnitude(ir::Value x) { return int64{1} << (InfoOf(x->type()).bits - (IsSigned(x->type()) ? 1 : 0)); }

struct Range {
  int64 low;
  int64 high;

  static Range Of(PrimitiveType type) {
    const int64 count = int64{1} << std::min<int>(InfoOf(type).bits, 32);
    return IsSigned(type) ? Range{-count / 2, count / 2 - 1} : Range{0, count - 1};
  }
  bool Holds(const Range& other) const { return low <= other.low && other.high <= high; }
};

// Modulo 2^32.
Range RangeOf(Value x) {
  while (index::IsView(x->op) || (x->op == Op::kConvert && IsInteger(x->operands[0]->type()) &&
                                  Range::Of(x->type()).Holds(Range::Of(x->operands[0]->type()))))
    x = x->operands[0];
  if (SplatOf(x) == nullptr || InfoOf(x->type()).bits > 32) return Range::Of(x->type());
  const int64 value = ElementAsInteger(*SplatOf(x), 0);
  return {value, value};
}

// Integers that are bytes less a zero point, modulo 2^32.
struct Shifted {
  Value bytes;
  Value zero = nullptr;  // s32, and made of views of a smaller array
  Range zero_range = {0, 0};

  Range range() const {
    return {Range::Of(bytes->type()).low - zero_range.high, Range::Of(bytes->type()).high - zero_range.low};
  }

  void AddToZero(ir::Builder& builder, Op op, Value amount) {
    const Range added = RangeOf(amount);
    zero_range = op == Op::kAdd ? Range{zero_range.low + added.low, zero_range.high + added.high}
                                : Range{zero_range.low - added.high, zero_range.high - added.low};
    amount = ConvertBeneathViews(builder, amount, S32);
    zero = builder.Binary(op, zero != nullptr ? zero : builder.FullLike(amount, 0), amount);
  }

  // The same integers from bytes of the other signedness.
  void Flip(ir::Builder& builder) {
    const bool is_signed = IsSigned(bytes->type());
    bytes = MapBeneathViews(builder, bytes, [&](Value x) {
      return Bitcast(Expr(builder, x) ^ (is_signed ? -128 : 128), is_signed ? U8 : S8).value;
    });
    AddToZero(builder, is_signed ? Op::kAdd : Op::kSub, builder.Full(S32, bytes->dims(), 128));
  }
};

std::optional<Shifted> AsShifted(ir::Builder& builder, Value x, int depth = 0) {
  if (!IsInteger(x->type()) || depth > kMaxDepth) return std::nullopt;
  if (HoldsBytes(x)) return Shifted{ConvertBeneathViews(builder, x, IsSigned(x->type()) ? S8 : U8)};
  const bool adds = (x->op == Op::kAdd || x->op == Op::kSub) && x->operands[1]->op == Op::kBroadcast;
  const bool pads = x->op == Op::kPad && IsFilledWith(x->operands[1], 0);
  if (!adds && !pads && x->op != Op::kConvert && !index::IsView(x->op)) return std::nullopt;
  std::optional<Shifted> y = AsShifted(builder, x->operands[0], depth + 1);
  if (!y) return y;
  if (adds) y->AddToZero(builder, x->op == Op::kSub ? Op::kAdd : Op::kSub, x->operands[1]);
  if (index::IsView(x->op)) {
    y->bytes = builder.Emit(x->op, {y->bytes}, x->attributes);
    if (y->zero != nullptr) y->zero = builder.Emit(x->op, {y->zero}, x->attributes);
  }
  if (pads) {
    // The bytes are padded with their zero point.
    Value zero = y->zero != nullptr ? y->zero : builder.Full(S32, {}, 0);
    while (index::IsView(zero->op)) zero = zero->operands[0];
    if (zero->rank() > 0 || !Range::Of(y->bytes->type()).Holds(y->zero_range)) return std::nullopt;
    y->bytes = builder.Emit(Op::kPad, {y->bytes, builder.Convert(zero, y->bytes->type())}, x->attributes);
    if (y->zero != nullptr) y->zero = builder.Broadcast(zero, x->dims());
  }
  return InfoOf(x->type()).bits >= 32 || Range::Of(x->type()).Holds(y->range()) ? y : std::nullopt;
}

bool VariesAlong(Value x, const Dims& dimensions) {
  const index::Element source =
      index::SourceOf({x, index::AxisSymbols(x->dims())}, [](Value node) { return index::IsView(node->op); });
  const index::Index offset = index::RowMajorOffset(source.index, source.node->dims());
  return std::ranges::any_of(dimensions, [&](int64 d) { return offset.Uses(d); });
}

// (a - x)(b - y) sums to that of ab, less x times b's sum, less y times the sum of a - x.
Value LessZeroPoints(ir::Builder& builder, Expr sums, const Contraction& c, const std::array<Shifted, 2>& operands) {
  const Dims summed = c.Summed();
  const auto spread = [&](const Labelled& side, Value kept) {
    Dims labels = side.labels;
    std::erase_if(labels, [&](int64 label) { return Contains(summed, label); });
    return Broadcast(sums.With(builder.Reshape(kept, c.SizesOf(labels))), sums->dims(),
                     Labelled{nullptr, c.result}.PositionsOf(labels));
  };
  const auto zero_of = [&](const Labelled& side, Value zero) {
    for (const int64 d : side.PositionsOf(summed)) zero = builder.SliceInDim(zero, d, 0, 1);
    return spread(side, zero);
  };
  const auto total_of = [&](const Labelled& side, Value bytes) {
    return spread(side, LowerReduce(builder, {builder.Convert(bytes, S32), builder.Full(S32, {}, 0)},
                                    side.PositionsOf(summed), ir::BinaryRegion(Op::kAdd, S32)));
  };
  const auto& [a, b] = operands;
  if (a.zero != nullptr) sums = sums - zero_of(c.lhs, a.zero) * total_of(c.rhs, b.bytes);
  if (b.zero == nullptr) return sums;
  Expr total = total_of(c.lhs, a.bytes);
  if (a.zero != nullptr) total = total - zero_of(c.lhs, a.zero) * static_cast<int32>(Product(c.SizesOf(summed)));
  return sums - zero_of(c.rhs, b.zero) * total;
}

Value IntegerProduct(ir::Builder& builder, const Contraction& c, const target::Target& target) {
  const std::optional<Shifted> a = AsShifted(builder, c.lhs.value);
  const std::optional<Shifted> b = AsShifted(builder, c.rhs.value);
  const auto is_usable = [&](const std::optional<Shifted>& x, const Labelled& side) {
    return x && (x->zero == nullptr || !VariesAlong(x->zero, side.PositionsOf(c.Summed())));
  };
  if (!is_usable(a, c.lhs) || !is_usable(b, c.rhs))
    return c.lhs.value->type() == S16 && target.has_short_products ? DotOfWords(builder, c, S32, target) : nullptr;
  const bool takes_bytes = target.has_byte_products || target.has_mixed_byte_products;
  if (!takes_bytes && !target.has_short_products) return nullptr;

  std::array<Shifted, 2> operands = {*a, *b};
  const bool are_mixed = a->bytes->type() != b->bytes->type();
  if (takes_bytes && !(are_mixed ? target.has_mixed_byte_products : target.has_byte_products)) {
    // A zero point needs the other operand's sums, unless there is one already.
    const auto cost = [](const Shifted& flipped, const Labelled& own, const Labelled& other) {
      return (flipped.zero != nullptr || other.is_fixed ? 0 : 2 * other.value->size()) +
             (own.is_fixed ? 0 : StoredSize(own.value));
    };
    operands[cost(*a, c.lhs, c.rhs) <= cost(*b, c.rhs, c.lhs) ? 0 : 1].Flip(builder);
  }
  Contraction words = c;
  words.lhs.value = takes_bytes ? operands[0].bytes : ConvertBeneathViews(builder, operands[0].bytes, S16);
  words.rhs.value = takes_bytes ? operands[1].bytes : ConvertBeneathViews(builder, operands[1].bytes, S16);
  const Value sums = DotOfWords(builder, std::move(words), S32, target);
  return sums != nullptr ? LessZeroPoints(builder, {builder, sums}, c, operands) : nullptr;
}

}  // namespace

Value NarrowProduct(ir::Builder& builder, const Contraction& c, PrimitiveType result_type,
                    const target::Target& target) {
  const int64 length = Product(c.SizesOf(c.Summed()));
  const double products = static_cast<double>(Product(c.SizesOf(c.result))) * static_cast<double>(length);
  if (c.result.empty() || length < kMinSumInWords || products < kMinProductsInWords ||
      products < kMinReuseInWords * static_cast<double>(std::min(c.lhs.value->size(), c.rhs.value->size())))
    return nullptr;
  if (IsInteger(result_type)) return InfoOf(result_type).bits <= 32 ? IntegerProduct(builder, c, target) : nullptr;
  if (!target.has_brain_products || !c.allows_tf32 || WorkingType(result_type) != F32 ||
      OriginalType(c.lhs.value) != BF16 || OriginalType(c.rhs.value) != BF16)
    return nullptr;
  Contraction words = c;
  for (Labelled* side : {&words.lhs, &words.rhs}) side->value = ConvertBeneathViews(builder, side->value, BF16);
  return DotOfWords(builder, std::move(words), F32, target);
}

int64 PartsInFloats(ir::Value lhs, ir::Value rhs, const ir::DotSpec& spec) {
  if (!HoldsBytes(lhs) || !HoldsBytes(rhs) || !IsInteger(spec.result_type)) return 0;
  const Contraction c = Contraction::Of(lhs, rhs, spec);
  Dims sums = c.SizesOf(c.Summed());
  std::erase(sums, 1);
  const int64 length = Product(sums);
  const int64 reuse = Product(c.SizesOf(c.result)) * length / std::max(lhs->size(), rhs->size());
  if (length < kMinSumInFloats || reuse < kMinReuseInFloats) return 0;
  const int64 longest = kLargestExactFloat / LargestMagnitude(lhs) / LargestMagnitude(rhs);
  for (int64 parts = CeilDiv(length, longest); parts <= kMaxPartsInFloats; ++parts) {
    if (sums[0] % parts == 0) return parts;
  }
  return 0;
}

}  // namespace ingot::passes
