// Lets Eigen's matrices, arrays, maps and blocks stand for tensors, in either storage order. Ingot itself needs no
// Eigen, so this header is apart from the others.
#pragma once

#include <Eigen/Core>

#include "ingot/tensor.h"

namespace ingot {

// An expression such as a * b has no memory, so it needs .eval() first.
template <class Matrix>
requires std::is_base_of_v<Eigen::EigenBase<typename std::remove_cvref_t<decltype(std::declval<Matrix>().derived())>>,
                           Matrix> &&((Matrix::Flags & Eigen::DirectAccessBit) != 0) struct HostArray<Matrix> {
  using Element = typename Matrix::Scalar;
  static constexpr bool kIsWritable = (Matrix::Flags & Eigen::LvalueBit) != 0;
  static constexpr bool kIsView = !std::is_base_of_v<Eigen::PlainObjectBase<typename Matrix::PlainObject>, Matrix>;

  static ArrayView View(const Matrix& matrix) {
    if constexpr (Matrix::IsVectorAtCompileTime) {
      return {matrix.data(), PrimitiveTypeOf<Element>(), 1, {matrix.size(), 1}, {matrix.innerStride(), 1}};
    } else {
      return {matrix.data(),
              PrimitiveTypeOf<Element>(),
              2,
              {matrix.rows(), matrix.cols()},
              {matrix.rowStride(), matrix.colStride()}};
    }
  }

  static void Resize(Matrix& matrix, const std::vector<int64>& dimensions) {
    if constexpr (Matrix::SizeAtCompileTime == Eigen::Dynamic) {
      const int64 rows = dimensions.empty() ? 1 : dimensions[0];
      const int64 columns = dimensions.size() < 2 ? 1 : dimensions[1];
      const auto allows = [](int64 fixed, int64 size) { return fixed == Eigen::Dynamic || fixed == size; };
      if constexpr (Matrix::IsVectorAtCompileTime) {
        matrix.resize(rows * columns);
      } else if (allows(Matrix::RowsAtCompileTime, rows) && allows(Matrix::ColsAtCompileTime, columns)) {
        matrix.resize(rows, columns);
      }
    }
  }
};

}  // namespace ingot
