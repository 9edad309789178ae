// Takes the matrices of a batch out of their arrays, one at a time.
#include <cmath>

#include "interpreter/arrays.h"
#include "interpreter/matrices/matrix.h"
#include "ir/matrix_ops.h"

namespace ingot::interpreter {
namespace {

using matrices::Matrices;
using matrices::Matrix;

Matrices ResultsFor(ir::Op op, const ir::MatrixSpec& spec, const Matrices& x, PrimitiveType type) {
  using enum ir::Op;
  const Matrix& a = x[0];
  const auto is_finite = [](const Matrix& read) {
    return std::ranges::all_of(read.elements,
                               [](WideComplex z) { return std::isfinite(z.real()) && std::isfinite(z.imag()); });
  };
  switch (op) {
    case kCholesky: return {Cholesky(a, spec)};
    case kTriangularSolve: return {TriangularSolve(a, x[1], spec)};
    case kTridiagonalSolve: return {TridiagonalSolve(x, spec, RealTypeOf(type))};
    case kLu: return Lu(a);
    case kQr: return Qr(a, spec.pivoting);
    case kHouseholderProduct:
      if (x.size() == 2) return {ApplyReflectors(a, x[1], matrices::Identity(a.rows, a.columns), false)};
      return {ApplyReflectors(a, x[1], x[2], spec.transposition != ir::Transposition::kNone)};
    case kTridiagonal: return Tridiagonal(a, spec.lower);
    case kHessenberg: return Hessenberg(a);
    case kEigh: return is_finite(Hermitian(a, spec.lower)) ? Eigh(a, spec.lower) : Matrices();
    case kSvd: return is_finite(a) ? Svd(a, spec.full_matrices) : Matrices();
    case kSchur: return is_finite(a) ? Schur(a, !IsComplex(type)) : Matrices();
    default: return is_finite(a) ? Eig(a, !IsComplex(type)) : Matrices();
  }
}

void StoreNumber(Literal& array, int64 position, WideComplex value) {
  const PrimitiveType type = array.shape().element_type();
  Store(array, position, type == S32 ? Element{static_cast<uint64>(value.real())} : RoundComplex(type, value));
}

}  // namespace

Literal EvaluateMatrixOp(const ir::Node& node, const Operands& operands) {
  const auto& spec = node.Get<ir::MatrixSpec>();
  const ir::MatrixSignature signature = ir::SignatureOf(node);
  std::vector<Literal> arrays;
  for (const Shape& shape : Leaves(node.shape)) arrays.push_back(AllocateLiteral(shape));
  const int64 batch = ByteSize(node.shape) == 0 ? 0 : Product(signature.batch);
  for (int64 item = 0; item < batch; ++item) {
    Matrices x;
    auto given = operands.begin();
    for (const Shape& shape : signature.operands) {
      const Dims& dims = shape.dimensions();
      Matrix& a =
          x.emplace_back(Matrix{dims.size() == signature.batch.size() + 2 ? dims[dims.size() - 2] : 1, dims.back()});
      const int64 size = std::ssize(a.elements);
      for (int64 plane = 0; plane < std::max<int64>(spec.planes, 1); ++plane, ++given) {
        const Reader elements(**given);
        for (int64 i = 0; i < size; ++i) {
          const WideComplex z = ComplexValue((*given)->shape().element_type(), elements[item * size + i]);
          a[i] = plane == 0 ? z : WideComplex(a[i].real(), z.real());
        }
      }
    }
    const Matrices results = ResultsFor(node.op, spec, x, signature.operands[0].element_type());
    auto array = arrays.begin();
    for (size_t number = 0; number < signature.results.size(); ++number) {
      const int64 size = ElementCount(signature.results[number]) / batch;
      const bool is_split = spec.planes > 0 && IsComplex(signature.results[number].element_type());
      for (int plane = 0; plane < (is_split ? 2 : 1); ++plane, ++array) {
        for (int64 i = 0; i < size; ++i) {
          const WideComplex z = results.empty() ? WideComplex(NAN, NAN) : results[number][i];
          StoreNumber(*array, item * size + i, plane == 0 ? z : z.imag());
        }
      }
    }
  }
  return FromLeaves(node.shape, std::move(arrays));
}

}  // namespace ingot::interpreter
