// Recurrent layers, in one direction.
#pragma once

#include "ops/arrays.h"

namespace ingot::ops {

using Activation = std::function<Expr(Expr)>;

struct RecurrentLayer {
  enum class Cell : std::uint8_t { kPlain, kGru, kLstm };
  Cell cell;
  // By gate: for a GRU update, reset and candidate; for an LSTM input, output, forget and candidate.
  Expr recurrent_weights;  // [gate * hidden, hidden]
  Expr recurrent_bias;
  Expr peepholes;                       // may be null
  std::vector<Activation> activations;  // of the gates, the candidate, and an LSTM's cell
  bool resets_after_product = false;
  bool couples_gates = false;  // so that an LSTM forgets as much as it takes in
  bool is_reversed = false;
};

// `inputs` are [step, batch, gate * hidden], through their weights already. `lengths`, by batch, may be null. The state
// is the hidden values and for an LSTM the cells. Gives the hidden values of all steps, and then the last state.
Exprs Recur(const RecurrentLayer& layer, Expr inputs, Expr lengths, const Exprs& state);

}  // namespace ingot::ops
