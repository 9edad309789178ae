// What the factorizations and solves take and give.
#pragma once

#include "ir/graph.h"

namespace ingot::ir {

// With complex arrays whole, even if the node has them in planes.
struct MatrixSignature {
  std::vector<Shape> operands;
  std::vector<Shape> results;
  Dims batch;
  int64 rows;  // of the first operand that is a matrix
  int64 columns;
};

// Throws if the operands do not suit the op.
MatrixSignature SignatureOf(const Node& node);

}  // namespace ingot::ir
