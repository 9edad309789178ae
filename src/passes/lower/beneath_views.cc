#include "passes/lower/beneath_views.h"

#include "index/element.h"
#include "ops/expr.h"

namespace ingot::passes {
namespace {

using ir::Op;
using ir::Value;

constexpr size_t kMaxViews = 12;

bool IsFromNarrowFloat(Value x) {
  return x->op == Op::kConvert && x->type() == F32 && IsNarrowFloat(x->operands[0]->type());
}

// The dimension of a view's operand that its dimension `d` is, whole and unchanged.
std::optional<int64> SameDimension(Value view, int64 d) {
  if (view->op != Op::kTranspose && view->op != Op::kReshape && view->op != Op::kWindows) return std::nullopt;
  if (view->op == Op::kWindows && d >= view->rank() / 2) return std::nullopt;  // a window keeps its size
  const index::Indices symbols = index::AxisSymbols(view->dims());
  const index::Indices source = index::InputsOf({view, symbols}, index::OpaqueIndex)[0].element.index;
  const auto same = std::ranges::find(source, symbols[d]);
  if (same == source.end() || view->operands[0]->dims()[same - source.begin()] != view->dims()[d]) return std::nullopt;
  return same - source.begin();
}

}  // namespace

int64 StoredSize(Value x) {
  while (index::IsView(x->op)) x = x->operands[0];
  return x->size();
}

PrimitiveType OriginalType(Value x) {
  while (index::IsView(x->op)) x = x->operands[0];
  return (IsFromNarrowFloat(x) ? x->operands[0] : x)->type();
}

Value MapBeneathViews(ir::Builder& builder, Value x, const std::function<Value(Value)>& map) {
  ir::Values views;
  for (; index::IsView(x->op) && views.size() < kMaxViews; x = x->operands[0]) views.push_back(x);
  x = map(x);
  for (auto view = views.rbegin(); view != views.rend(); ++view)
    x = builder.Emit((*view)->op, {x}, (*view)->attributes);
  return x;
}

Value ConvertBeneathViews(ir::Builder& builder, Value x, PrimitiveType type) {
  if (x->type() == type) return x;
  return MapBeneathViews(builder, x, [&](Value stored) {
    return IsFromNarrowFloat(stored) && stored->operands[0]->type() == type ? stored->operands[0]
                                                                            : builder.Convert(stored, type);
  });
}

Value PadBeneathViews(ir::Builder& builder, Value x, int64 d, int64 count, bool needs_zeros) {
  if (count == 0) return x;
  if (const int64 axis = d - x->rank() / 2; x->op == Op::kWindows && axis >= 0 && !needs_zeros) {
    ir::Window window = x->Get<ir::Window>();
    window[axis].size += count;
    return builder.Emit(Op::kWindows,
                        {ops::PadInDim({builder, x->operands[0]}, axis, 0, count * window[axis].dilation)}, window);
  }
  const std::optional<int64> same = SameDimension(x, d);
  if (!same) return ops::PadInDim({builder, x}, d, 0, count);
  const Value padded = PadBeneathViews(builder, x->operands[0], *same, count, needs_zeros);
  Dims dims = x->dims();
  dims[d] += count;
  return x->op == Op::kReshape ? builder.Reshape(padded, dims) : builder.Emit(x->op, {padded}, x->attributes);
}

}  // namespace ingot::passes
