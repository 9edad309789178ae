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
    // A row vector stays a matrix, so that a column times a row is not taken for their inner product.
    if constexpr (Matrix::ColsAtCompileTime == 1) {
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
      int64 rows = dimensions.empty() ? 1 : dimensions[0];
      int64 columns = dimensions.size() < 2 ? 1 : dimensions[1];
      if (Matrix::ColsAtCompileTime == 1) rows *= std::exchange(columns, 1);
      if (Matrix::RowsAtCompileTime == 1 && dimensions.size() < 2) std::swap(rows, columns);
      const auto allows = [](int64 fixed, int64 most, int64 size) {
        return fixed == Eigen::Dynamic ? most == Eigen::Dynamic || size <= most : fixed == size;
      };
      if (allows(Matrix::RowsAtCompileTime, Matrix::MaxRowsAtCompileTime, rows) &&
          allows(Matrix::ColsAtCompileTime, Matrix::MaxColsAtCompileTime, columns))
        matrix.resize(rows, columns);
    }
  }
};

}  // namespace ingot
