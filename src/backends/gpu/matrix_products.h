// Hands large matrix products to the device's own library.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace ingot::gpu {

// result[batch, rows, columns] = a[batch, rows, depth] x b[batch, depth, columns], all dense and row-major.
struct MatrixProduct {
  PrimitiveType type;
  PrimitiveType result_type;
  int64 batch, rows, columns, depth;
  bool a_is_transposed;  // stored as [batch, depth, rows]
  bool b_is_transposed;
  bool allows_tf32;
};

// Replaces each such Dot with a call that stands for one of `products`.
ir::GraphPtr ExtractMatrixProducts(const ir::GraphPtr& graph, std::vector<MatrixProduct>& products);

// Which one a host call stands for, if any.
std::optional<int64> MatrixProductOf(const ir::HostCallSite& site);

}  // namespace ingot::gpu
