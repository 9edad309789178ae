// Activations, normalizations, losses and attention.
#pragma once

#include <optional>

#include "ops/arrays.h"

namespace ingot::ops {

Expr Softplus(Expr x);
Expr Gelu(Expr x, bool by_tanh);
inline Expr Swish(Expr x, double slope = 1) { return x * Apply(Op::kLogistic, x * slope); }
Expr LogAddExp(Expr a, Expr b);

Expr Softmax(Expr x, int64 axis);
Expr LogSoftmax(Expr x, int64 axis);
Expr LogSumExp(Expr x, const Dims& axes, bool keeps_dims);
Expr LogCumSumExp(Expr x, int64 axis);

// The statistics keep the array's rank.
struct Standardized {
  Expr values;
  Expr mean;
  Expr inverse_deviation;
};
// Without `centres`, by the root of the mean square.
Standardized Standardize(Expr x, const Dims& axes, double epsilon, bool centres = true);
// Features are the second axis.
Expr StandardizeGroups(Expr x, int64 groups, double epsilon);
Expr LocalResponseNorm(Expr x, int64 size, double alpha, double beta, double bias);

// Of logarithms [batch, class, ...]: each target's loss, and its weight. `weights` may be null.
Exprs NegativeLogLikelihood(Expr logarithms, Expr targets, Expr weights, std::optional<int64> ignored);

// [batch, position, head * size] to [batch, head, position, size], and back.
Expr SplitHeads(Expr x, int64 heads);
Expr JoinHeads(Expr x);

struct AttentionSpec {
  double scale = 0;  // for one over the root of the size of a head
  double cap = 0;    // of the scores, if not 0
  // Each of these may be null, and broadcasts to the scores [batch, head, query, key].
  Expr bias = {};
  Expr allowed = {};
  Expr first_query = {};  // its position among the keys, as s32
  // How far before and after its own position a query sees, unless negative.
  int64 before = -1;
  int64 after = -1;
};
// The result, and then the scores at each stage: scaled, capped, masked, and as weights. Several heads of queries may
// share one of keys. A query that sees no key gives zeros.
Exprs Attention(Expr queries, Expr keys, Expr values, const AttentionSpec& spec);

// Turns pairs among the first features of [batch, head, position, size], by angles [batch, position, pair].
Expr Rotate(Expr x, Expr cosines, Expr sines, bool are_neighbours);

// All are [batch, head, position, size], and the state is [batch, head, key's size, value's size]. `decay` and `rate`
// may be null. Gives the results, the last state, and with `keeps_states` all of them, by position.
Exprs LinearAttention(Expr queries, Expr keys, Expr values, Expr state, Expr decay, Expr rate, bool keeps_states);

}  // namespace ingot::ops
