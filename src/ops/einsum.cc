// Einstein's notation, as products of two operands at a time from the left.
#include <map>

#include "base/error.h"
#include "ops/arrays.h"

namespace ingot::ops {
namespace {

// The dimensions that "..." stands for get labels below zero, counted from its end.
Dims LabelsOf(std::string_view term, int64 hidden) {
  Dims labels;
  for (size_t i = 0; i < term.size(); ++i) {
    if (term.substr(i).starts_with("...") && hidden >= 0) {
      labels = Joined(std::move(labels), Sequence(hidden, -hidden));
      hidden = -1;
      i += 2;
    } else if (std::isalpha(static_cast<unsigned char>(term[i])) != 0) {
      labels.push_back(term[i]);
    } else {
      Fail("'{}' is not a term of an equation: expected letters, and at most one '...'", Excerpt(term));
    }
  }
  return labels;
}

struct Subscripted {
  Expr value;
  Dims labels;

  Dims PositionsOf(const Dims& wanted) const {
    Dims positions;
    for (const int64 label : wanted) positions.push_back(std::ranges::find(labels, label) - labels.begin());
    return positions;
  }

  void Drop(int64 position) { labels.erase(labels.begin() + position); }

  void TakeDiagonals() {
    for (int64 second = std::ssize(labels) - 1; second > 0; --second) {
      const int64 first = PositionsOf({labels[second]})[0];
      if (first == second) continue;
      const int64 size = value->dims()[first];
      if (value->dims()[second] != size) Fail("the diagonal of {} needs equal sizes", ToString(value->shape));
      const Expr square = Flatten(MoveDimension(value, second, first + 1), first, first + 2);
      value = StridedSlice(square, first, 0, size * size, size + 1);
      Drop(second);
    }
  }

  void SumAllBut(const Dims& needed) {
    for (int64 d = std::ssize(labels) - 1; d >= 0; --d) {
      if (Contains(needed, labels[d])) continue;
      value = Sum(value, {d});
      Drop(d);
    }
  }
};

Subscripted Multiplied(Subscripted a, Subscripted b, const Dims& needed) {
  a.SumAllBut(Joined(needed, b.labels));
  b.SumAllBut(Joined(needed, a.labels));
  Dims batch;
  Dims summed;
  Dims own;
  for (const int64 label : a.labels)
    (!Contains(b.labels, label) ? own : Contains(needed, label) ? batch : summed).push_back(label);
  std::ranges::copy_if(b.labels, std::back_inserter(own), [&](int64 label) { return !Contains(a.labels, label); });
  const ir::DotSpec spec{a.PositionsOf(batch), b.PositionsOf(batch), a.PositionsOf(summed), b.PositionsOf(summed),
                         a.value->type()};
  return {a.value.With(a.value.builder->Emit(Op::kDot, {a.value, b.value}, spec)), Joined(batch, own)};
}

}  // namespace

Expr Einsum(std::string_view equation, const Exprs& operands) {
  std::string text(equation);
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  std::string_view terms = std::string_view(text).substr(0, arrow);
  if (operands.empty() || std::ranges::count(terms, ',') + 1 != std::ssize(operands))
    Fail("the equation '{}' is not one for {} operands", Excerpt(equation), operands.size());
  std::vector<Subscripted> factors;
  std::map<int64, int64> sizes;
  std::map<int64, int64> uses;
  for (const Expr operand : operands) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(terms.size(), term.size() + 1));
    const Dims labels = LabelsOf(term, std::max<int64>(operand->rank() - std::ssize(LabelsOf(term, 0)), 0));
    if (std::ssize(labels) != operand->rank())
      Fail("the term '{}' does not fit {}", Excerpt(term), ToString(operand->shape));
    for (size_t d = 0; d < labels.size(); ++d) {
      int64& size = sizes.try_emplace(labels[d], 1).first->second;
      size = BroadcastDims({size}, {operand->dims()[d]})[0];
      ++uses[labels[d]];
    }
    factors.push_back({operand, labels});
  }
  Dims result;
  for (const auto& [label, count] : uses) {
    if (label < 0 || count == 1) result.push_back(label);
  }
  if (arrow != std::string::npos)
    result =
        LabelsOf(std::string_view(text).substr(arrow + 2), std::max<int64>(uses.empty() ? 0 : -uses.begin()->first, 0));
  for (const int64 label : result) {
    if (!uses.contains(label) || std::ranges::count(result, label) > 1)
      Fail("the result of '{}' has a letter twice, or one that no operand has", Excerpt(equation));
  }
  for (Subscripted& factor : factors) {
    Dims dims;
    for (const int64 label : factor.labels) dims.push_back(sizes[label]);
    factor.value = BroadcastTo(factor.value, dims);
    factor.TakeDiagonals();
  }
  Subscripted product = factors[0];
  for (size_t i = 1; i < factors.size(); ++i) {
    Dims needed = result;
    for (size_t later = i + 1; later < factors.size(); ++later)
      needed = Joined(std::move(needed), factors[later].labels);
    product = Multiplied(product, factors[i], needed);
  }
  product.SumAllBut(result);
  return Transpose(product.value, product.PositionsOf(result));
}

}  // namespace ingot::ops
