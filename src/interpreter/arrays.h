// The ops on whole arrays, by family. Each gives the node's value.
#pragma once

#include <vector>

#include "ir/graph.h"
#include "ir/host.h"

namespace ingot::interpreter {

using Operands = std::vector<const Literal*>;

Literal EvaluateMovement(const ir::Node& node, const Operands& operands);
// DynamicUpdateSlice and Scatter change `targets`, which start as their first operands, so that loops need no copies.
void UpdateSlice(const Operands& operands, Literal& target);
void Scatter(const ir::Node& node, const Operands& operands, std::vector<Literal>& targets, ir::Host* host);
Literal EvaluateGather(const ir::Node& node, const Operands& operands);
Literal EvaluateReduction(const ir::Node& node, const Operands& operands, ir::Host* host);
Literal EvaluateContraction(const ir::Node& node, const Operands& operands);
Literal EvaluateFft(const ir::Node& node, const Literal& x);
Literal EvaluateMatrixOp(const ir::Node& node, const Operands& operands);
Literal EvaluateRngBits(const ir::Node& node, const Literal& state);

Literal Transposed(const Literal& x, const Dims& permutation);

// An integer element as an index. One too large for int64 saturates.
int64 IndexAt(const Literal& array, int64 position);

// Calls visit(a, b) for each index of `dims` in row-major order, with the index's offsets under the two strides.
template <class Visit>
void ForEachOffset(const Dims& dims, const Dims& a_strides, const Dims& b_strides, Visit visit, size_t dimension = 0,
                   int64 a = 0, int64 b = 0) {
  if (dimension == 0 && Contains(dims, 0)) return;
  if (dims.empty()) {
    visit(a, b);
    return;
  }
  for (int64 i = 0; i < dims[dimension]; ++i) {
    if (dimension + 1 == dims.size()) {
      visit(a + i * a_strides[dimension], b + i * b_strides[dimension]);
    } else {
      ForEachOffset(dims, a_strides, b_strides, visit, dimension + 1, a + i * a_strides[dimension],
                    b + i * b_strides[dimension]);
    }
  }
}

// A box of elements in an array.
struct View {
  int64 start = 0;
  Dims strides;
};

void CopyBox(const Dims& dims, const Literal& source, const View& from, Literal& target, const View& to);

// The position in an operand, `size` long, of one cell of one window; or -1 in padding and between dilated elements.
inline int64 WindowCell(const ir::WindowDimension& window, int64 size, int64 which, int64 cell) {
  const int64 position = which * window.stride + cell * window.dilation - window.pad_low;
  if (window.base_dilation == 1) return position >= 0 && position < size ? position : -1;
  const bool real = position >= 0 && position % window.base_dilation == 0 && position / window.base_dilation < size;
  return real ? position / window.base_dilation : -1;
}

// The same for all dimensions, as a row-major position in an operand of `dims`.
inline int64 WindowCell(const ir::Window& window, const Dims& dims, const Dims& which, const Dims& cell) {
  int64 offset = 0;
  for (size_t i = 0; i < window.size(); ++i) {
    const int64 position = WindowCell(window[i], dims[i], which[i], cell[i]);
    if (position < 0) return -1;
    offset = offset * dims[i] + position;
  }
  return offset;
}

}  // namespace ingot::interpreter
