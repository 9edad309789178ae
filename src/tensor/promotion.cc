#include "tensor/promotion.h"

namespace ingot::tensor {
namespace {

NumberKind KindOf(PrimitiveType type) {
  return IsComplex(type)   ? NumberKind::kComplex
         : IsFloat(type)   ? NumberKind::kFloat
         : IsInteger(type) ? NumberKind::kInteger
                           : NumberKind::kBool;
}

PrimitiveType Join(PrimitiveType a, PrimitiveType b) {
  if (a == b) return a;
  if (KindOf(a) < KindOf(b)) std::swap(a, b);
  if (IsComplex(a)) return IsInteger(b) || RealTypeOf(b) != F64 ? a : C128;
  if (KindOf(a) > KindOf(b)) return a;
  if (IsFloat(a)) return a == F64 || b == F64 ? F64 : F32;
  if (IsSigned(a) == IsSigned(b)) return InfoOf(a).bits > InfoOf(b).bits ? a : b;
  if (IsUnsigned(a)) std::swap(a, b);
  return IntegerType(std::max(InfoOf(a).bits, 2 * InfoOf(b).bits), true).value_or(F64);
}

Promoted Join(Promoted a, Promoted b) {
  if (a.is_weak == b.is_weak) return {Join(a.type, b.type), a.is_weak};
  const auto [strong, weak] = a.is_weak ? std::pair(b.type, a.type) : std::pair(a.type, b.type);
  if (KindOf(weak) <= KindOf(strong)) return {strong, false};
  return IsFloat(strong) ? Promoted{Join(C64, strong), false} : Promoted{weak, true};
}

bool MayLoseBits(const Tensor& tensor, PrimitiveType type) {
  const bool is_known = StateOf(tensor).literal != nullptr && tensor.rank() == 0;
  return IsInteger(tensor.type()) && IsInteger(type) && InfoOf(type).bits < InfoOf(tensor.type()).bits && !is_known;
}

void ExpectInRange(const Tensor& tensor, PrimitiveType type) {
  const TensorState& state = StateOf(tensor);
  if (!state.is_weak || !state.literal || tensor.type() == type || !IsInteger(tensor.type()) || !IsInteger(type))
    return;
  const double lowest = ElementAsDouble(LowestValue(type), 0);
  const double highest = ElementAsDouble(HighestValue(type), 0);
  for (int64 i = 0; i < tensor.size(); ++i) {
    const double value = ElementAsDouble(*state.literal, i);
    if (value < lowest || value > highest)
      Fail("{} is out of the range of {}", ElementToString(*state.literal, i), InfoOf(type).name);
  }
}

}  // namespace

Promoted Promote(const Tensors& tensors, NumberKind at_least) {
  Promoted common = {tensors[0].type(), IsWeak(tensors[0])};
  for (const Tensor& tensor : tensors) common = Join(common, {tensor.type(), IsWeak(tensor)});
  if (common.type == PRED && at_least == NumberKind::kInteger) return {S32, false};
  if (KindOf(common.type) < at_least)
    return Join(common, {at_least == NumberKind::kFloat ? F64 : common.type == F32 ? C64 : C128, true});
  for (const Tensor& tensor : tensors) {
    if (MayLoseBits(tensor, common.type)) common.type = Join(common.type, tensor.type());
  }
  for (const Tensor& tensor : tensors) ExpectInRange(tensor, common.type);
  return common;
}

bool Adopts(const Tensor& tensor, PrimitiveType type) {
  if (!IsWeak(tensor) || KindOf(tensor.type()) > KindOf(type) || MayLoseBits(tensor, type)) return false;
  ExpectInRange(tensor, type);
  return true;
}

}  // namespace ingot::tensor
