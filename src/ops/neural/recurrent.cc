#include "ops/neural/recurrent.h"

namespace ingot::ops {
namespace {

Expr Recurrence(Expr hidden, Expr weights, Expr bias) {
  return Elementwise(Op::kAdd, MatMul(hidden, Transpose(weights, {1, 0})), bias);
}

Expr GruStep(const RecurrentLayer& layer, Expr input, Expr hidden) {
  const auto& [gate, candidate] = std::tie(layer.activations[0], layer.activations[1]);
  const int64 size = SizeOf(hidden, 1);
  const Exprs x = SplitEvenly(input, 1, 3);
  const int64 together = (layer.resets_after_product ? 3 : 2) * size;
  const Exprs weights = Split(layer.recurrent_weights, 0, {together, 3 * size - together});
  const Exprs biases = Split(layer.recurrent_bias, 0, {together, 3 * size - together});
  const Exprs h = SplitEvenly(Recurrence(hidden, weights[0], biases[0]), 1, layer.resets_after_product ? 3 : 2);
  const Expr update = gate(x[0] + h[0]);
  const Expr reset = gate(x[1] + h[1]);
  const Expr news =
      candidate(x[2] + (layer.resets_after_product ? reset * h[2] : Recurrence(reset * hidden, weights[1], biases[1])));
  return (1 - update) * news + update * hidden;
}

Exprs Step(const RecurrentLayer& layer, Expr input, const Exprs& state) {
  if (layer.cell == RecurrentLayer::Cell::kGru) return {GruStep(layer, input, state[0])};
  const Expr sums = input + Recurrence(state[0], layer.recurrent_weights, layer.recurrent_bias);
  if (layer.cell == RecurrentLayer::Cell::kPlain) return {layer.activations[0](sums)};
  const Exprs parts = SplitEvenly(sums, 1, 4);
  const auto gate = [&](size_t i, Expr cell) {
    return layer.activations[0](layer.peepholes.value == nullptr
                                    ? parts[i]
                                    : parts[i] + Elementwise(Op::kMul, cell, SplitEvenly(layer.peepholes, 0, 3)[i]));
  };
  const Expr taken = gate(0, state[1]);
  const Expr cell =
      (layer.couples_gates ? 1 - taken : gate(2, state[1])) * state[1] + taken * layer.activations[1](parts[3]);
  return {gate(1, cell) * layer.activations[2](cell), cell};
}

}  // namespace

Exprs Recur(const RecurrentLayer& layer, Expr inputs, Expr lengths, const Exprs& state) {
  const int64 steps = SizeOf(inputs, 0);
  const Expr history = RepeatEach(ExpandDims(Full(state[0], 0), {0}), 0, steps);
  const auto or_any = [&](Expr x) { return x.value != nullptr ? x : inputs; };
  const Exprs fixed = {inputs, layer.recurrent_weights, layer.recurrent_bias, or_any(layer.peepholes), or_any(lengths)};
  return Repeat(*inputs.builder, steps, Joined({history}, state), fixed,
                [&](Expr i, const Exprs& now, const Exprs& all) {
                  RecurrentLayer inner = layer;
                  inner.recurrent_weights = all[1];
                  inner.recurrent_bias = all[2];
                  if (layer.peepholes.value != nullptr) inner.peepholes = all[3];
                  const Expr t = layer.is_reversed ? steps - 1 - i : i;
                  Exprs next = Step(inner, PartAt(all[0], 0, t), {now.begin() + 1, now.end()});
                  Expr output = next[0];
                  if (lengths.value != nullptr) {
                    const Expr is_within = Less(t, Convert(all[4], S64));
                    output = Where(is_within, output, 0);
                    for (size_t k = 0; k < next.size(); ++k) next[k] = Where(is_within, next[k], now[k + 1]);
                  }
                  return Joined({WithPartAt(now[0], 0, t, output)}, next);
                });
}

}  // namespace ingot::ops
