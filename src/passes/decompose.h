// Rewrites of the ops that no back end implements into those that all do.
#pragma once

#include "ir/graph.h"
#include "target/target.h"

namespace ingot::passes {

// Makes the reductions and scans that round narrow floats work in f32.
ir::GraphPtr WidenAccumulators(const ir::GraphPtr& graph);

// Removes Map, Fft and RngBits, bitcasts between unequal widths, and the matrix ops that are faster written out.
// Without a target, that is every Cholesky and TriangularSolve. A Reduce, ReduceWindow, Scan, SelectAndScatter, Scatter
// or Sort whose region is not a scalar function becomes While loops. A SelectAndScatter of complex numbers goes too.
// Expects a graph without Call ops, and leaves one.
ir::GraphPtr DecomposeComposites(ir::GraphPtr graph, const target::Target* target = nullptr);

// Removes the complex types: a value becomes two real arrays. In the entry's parameters and results and around host
// calls it becomes one real array with a last dimension of 2, which has the same bytes. Expects flat tuples (see
// FlattenTuples) and no composite op, and leaves them so.
ir::GraphPtr DecomposeComplex(const ir::GraphPtr& graph);

// Replaces the Rng ops by RngBits and arithmetic. Their state, a u64[2], becomes the last parameter, and the root
// becomes (result, new state).
ir::GraphPtr DecomposeRng(const ir::GraphPtr& graph);

}  // namespace ingot::passes
