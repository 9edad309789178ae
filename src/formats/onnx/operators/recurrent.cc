// RNN, GRU and LSTM.
#include "ops/neural/recurrent.h"

#include "formats/onnx/operators/operators.h"

namespace ingot::formats::onnx {
namespace {

using Cell = RecurrentLayer::Cell;

// For all directions, one after the other.
std::vector<Activation> ActivationsOf(Site& s, Cell cell, int64 directions) {
  Names usual = cell == Cell::kPlain ? Names{"Tanh"}
                : cell == Cell::kGru ? Names{"Sigmoid", "Tanh"}
                                     : Names{"Sigmoid", "Tanh", "Tanh"};
  if (directions == 2) usual = Joined(usual, usual);
  const auto listed = [&](std::string_view name) {
    return s.Find(name) != nullptr ? *s.Find(name) : Attribute{.texts = usual};
  };
  Names names = listed("activations").texts;
  if (names.size() < usual.size()) Fail("there are {} activations, expected {}", names.size(), usual.size());
  names.resize(usual.size());
  std::vector<double> alphas = listed("activation_alpha").floats;
  std::vector<double> betas = listed("activation_beta").floats;
  const double limit = s.Number("clip", 0);
  std::vector<Activation> activations;
  for (const std::string& name : names) {
    const bool is_clipped = limit > 0 && (cell != Cell::kLstm || activations.size() % 3 != 2);
    activations.emplace_back([=, plain = NamedActivation(name, alphas, betas)](Expr x) {
      return plain(is_clipped ? Clamp(x, -limit, limit) : x);
    });
  }
  return activations;
}

// The weights are [direction, gate * hidden, input].
Results Recurrent(Site& s, Cell cell, Expr weights, Expr recurrent_weights) {
  s.Ignore({"hidden_size"});
  const size_t direction = s.Choice("direction", {"forward", "reverse", "bidirectional"});
  const int64 directions = direction == 2 ? 2 : 1;
  const auto by_step = [&](Expr x) { return s.Flag("layout") ? MoveDimension(x, 1, 0) : x; };
  const Expr x = by_step(s[0]);
  const std::vector<Activation> activations = ActivationsOf(s, cell, directions);
  const int64 each = std::ssize(activations) / directions;
  std::vector<Exprs> parts(cell == Cell::kLstm ? 3 : 2);
  for (int64 d = 0; d < directions; ++d) {
    const Exprs biases =
        SplitEvenly(s.Has(3) ? Part(s[3], 0, d) : s.Full(x->type(), {2 * SizeOf(weights, 1)}, 0), 0, 2);
    const RecurrentLayer layer{.cell = cell,
                               .recurrent_weights = Part(recurrent_weights, 0, d),
                               .recurrent_bias = biases[1],
                               .peepholes = cell == Cell::kLstm && s.Has(7) ? Part(s[7], 0, d) : Expr(),
                               .activations = {activations.begin() + d * each, activations.begin() + (d + 1) * each},
                               .resets_after_product = cell == Cell::kGru && s.Flag("linear_before_reset"),
                               .couples_gates = cell == Cell::kLstm && s.Flag("input_forget"),
                               .is_reversed = direction == 1 || d == 1};
    Exprs state;
    for (size_t i = 5; i < 4 + parts.size(); ++i)
      state.push_back(s.Has(i) ? Part(by_step(s[i]), 0, d)
                               : s.Full(x->type(), {SizeOf(x, 1), SizeOf(recurrent_weights, 2)}, 0));
    const Expr inputs = Plus(Einsum("tbi,gi->tbg", {x, Part(weights, 0, d)}), biases[0]);
    const Exprs all = Recur(layer, inputs, s.IfGiven(4), state);
    for (size_t i = 0; i < parts.size(); ++i) parts[i].push_back(all[i]);
  }
  Results results = s.Flag("layout") ? MoveDimension(Stack(parts[0], 1), 2, 0) : Stack(parts[0], 1);
  for (size_t i = 1; i < parts.size(); ++i) results.emplace_back(by_step(Stack(parts[i], 0)));
  return results;
}

// The weights are widened, and the inputs stay floats, which is more exact than ONNX Runtime.
Results QuantizedLstm(Site& s) {
  const auto weights = [&](size_t codes, size_t scales) {
    const auto spread = [&](Expr x) { return Convert(x->rank() == 1 ? x : ExpandDims(x, {1}), F32); };
    return Transpose((Convert(s[codes], F32) - spread(s[scales + 1])) * spread(s[scales]), {0, 2, 1});
  };
  return Recurrent(s, Cell::kLstm, weights(1, 8), weights(2, 10));
}

}  // namespace

Operators RecurrentOperators() {
  return {
      {"RNN", kInF32, [](Site& s) { return Recurrent(s, Cell::kPlain, s[1], s[2]); }},
      {"GRU", kInF32, [](Site& s) { return Recurrent(s, Cell::kGru, s[1], s[2]); }},
      {"LSTM", kInF32, [](Site& s) { return Recurrent(s, Cell::kLstm, s[1], s[2]); }},
      {"com.microsoft.DynamicQuantizeLSTM", QuantizedLstm},
  };
}

}  // namespace ingot::formats::onnx
