// The shapes of factorizations and solves.
#include "ir/matrix_ops.h"

#include <limits>

#include "ir/infer/infer.h"

namespace ingot::ir {
namespace {

std::vector<Shape> WholeOperands(const Node& node) {
  const int64 planes = AttributesOf<MatrixSpec>(node).planes;
  if (planes < 0 || planes > 2) Fail("an array has {} planes, expected 1 or 2", planes);
  const int64 step = std::max<int64>(planes, 1);
  const bool is_applied = node.op == Op::kHouseholderProduct && std::ssize(node.operands) > 2 * step;
  const int64 count = node.op == Op::kTridiagonalSolve                                        ? 4
                      : is_applied                                                            ? 3
                      : node.op == Op::kTriangularSolve || node.op == Op::kHouseholderProduct ? 2
                                                                                              : 1;
  ExpectCounts(node, count * step);
  ExpectArrays(node);
  const PrimitiveType type = node.operands[0]->type();
  ExpectType(type, planes > 0 ? kFloats : kInexacts, "the matrix");
  std::vector<Shape> shapes;
  for (int64 i = 0; i < count * step; ++i) {
    if (node.operands[i]->type() != type) Fail("the operands must have the same type");
    if (i % step == 0) shapes.push_back(ArrayShape(planes == 2 ? ComplexTypeOf(type) : type, node.operands[i]->dims()));
    if (node.operands[i]->dims() != shapes.back().dimensions())
      Fail("the planes of an array must have the same dimensions");
  }
  return shapes;
}

}  // namespace

MatrixSignature SignatureOf(const Node& node) {
  const auto& spec = AttributesOf<MatrixSpec>(node);
  const std::vector<Shape> operands = WholeOperands(node);
  const Shape& matrix = node.op == Op::kTridiagonalSolve ? operands[3] : operands[0];
  const bool may_be_oblong = node.op == Op::kTridiagonalSolve || node.op == Op::kLu || node.op == Op::kQr ||
                             node.op == Op::kHouseholderProduct || node.op == Op::kSvd;
  const Dims& dims = matrix.dimensions();
  if (matrix.rank() < 2 || (!may_be_oblong && dims.back() != dims[dims.size() - 2]))
    Fail("expected {}matrices, found {}", may_be_oblong ? "" : "square ", ToString(matrix));
  const Dims batch(dims.begin(), dims.end() - 2);
  const int64 m = dims[dims.size() - 2];
  const int64 n = dims.back();
  const int64 k = std::min(m, n);
  const PrimitiveType type = matrix.element_type();
  const PrimitiveType real = RealTypeOf(type);
  const auto array = [&](PrimitiveType element, const Dims& own) { return ArrayShape(element, Joined(batch, own)); };
  // A size of -1 is free.
  const auto expect = [&](size_t number, Dims own) {
    const Dims& found = operands[number].dimensions();
    if (found.size() != batch.size() + own.size())
      Fail("operand {} has rank {}, expected {}", number, found.size(), batch.size() + own.size());
    for (size_t d = 0; d < own.size(); ++d) own[d] = own[d] < 0 ? found[batch.size() + d] : own[d];
    if (found != Joined(batch, own))
      Fail("operand {} has the dimensions {}, expected {}", number, ListToString(found),
           ListToString(Joined(batch, own)));
    return operands[number];
  };
  for (const Shape& operand : operands) {
    const auto is_too_long = [](int64 size) { return size >= std::numeric_limits<int32>::max() - 64; };
    if (std::any_of(operand.dimensions().begin() + std::min(std::ssize(batch), operand.rank()),
                    operand.dimensions().end(), is_too_long))
      TooLarge("a side of {} is too long to count in 32 bits", ToString(operand));
  }

  const auto results = [&]() -> std::vector<Shape> {
    const Dims shorter = {std::max<int64>(n - 1, 0)};
    switch (node.op) {
      case Op::kCholesky: return {matrix};
      case Op::kTriangularSolve: return {expect(1, spec.left_side ? Dims{n, -1} : Dims{-1, n})};
      case Op::kTridiagonalSolve:
        for (size_t band = 0; band < 3; ++band) expect(band, {m});
        return {matrix};
      case Op::kLu: return {matrix, array(S32, {k}), array(S32, {m})};
      case Op::kQr:
        if (spec.pivoting) return {matrix, array(type, {k}), array(S32, {n})};
        return {matrix, array(type, {k})};
      case Op::kHouseholderProduct:
        if (const int64 count = expect(1, {-1}).dimensions().back(); count > k)
          Fail("it has {} reflectors, expected at most {}", count, k);
        if (operands.size() == 3) return {expect(2, {m, -1})};
        if (m < n) Fail("expected no more columns than rows, found {}", ToString(matrix));
        return {matrix};
      case Op::kTridiagonal: return {matrix, array(real, {n}), array(real, shorter), array(type, shorter)};
      case Op::kEigh: return {array(real, {n}), matrix};
      case Op::kSvd:
        return {array(real, {k}), array(type, {m, spec.full_matrices ? m : k}),
                array(type, {spec.full_matrices ? n : k, n})};
      case Op::kHessenberg: return {matrix, array(type, shorter)};
      case Op::kSchur: return {matrix, matrix};
      default: {
        const PrimitiveType complex = ComplexTypeOf(real == F64 ? F64 : F32);
        return {array(complex, {n}), array(complex, {n, n}), array(complex, {n, n})};
      }
    }
  };
  return {operands, results(), batch, m, n};
}

Shape InferMatrixOp(const Node& node) {
  std::vector<Shape> arrays;
  for (const Shape& result : SignatureOf(node).results) {
    const bool is_split = node.Get<MatrixSpec>().planes > 0 && IsComplex(result.element_type());
    arrays.insert(arrays.end(), is_split ? 2 : 1,
                  is_split ? ArrayShape(RealTypeOf(result.element_type()), result.dimensions()) : result);
  }
  return PackedShape(arrays);
}

}  // namespace ingot::ir
