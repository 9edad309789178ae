#include "backends/linalg/stage.h"

#include "backends/linalg/routines.h"
#include "ir/matrix_ops.h"
#include "kernel/elementwise.h"

namespace ingot::linalg {
namespace {

void EmitRoutine(ir::Op op, Team& t, const Problem& p) {
  using enum ir::Op;
  switch (op) {
    case kCholesky: return EmitCholesky(t, p);
    case kTriangularSolve: return EmitTriangularSolve(t, p);
    case kTridiagonalSolve: return EmitTridiagonalSolve(t, p);
    case kLu: return EmitLu(t, p);
    case kQr: return EmitQr(t, p);
    case kHouseholderProduct: return EmitHouseholderProduct(t, p);
    case kTridiagonal: return EmitTridiagonal(t, p);
    case kEigh: return EmitEigh(t, p);
    case kSvd: return EmitSvd(t, p);
    case kHessenberg: return EmitHessenberg(t, p);
    case kSchur: return EmitSchur(t, p);
    default: return EmitEig(t, p);
  }
}

// Moves the matrices of a batch into the lanes of vectors, and back.
class Interleaver {
 public:
  Interleaver(Team& t, Services& services, Value count)
      : t_(t), copier_(t.b, t.real, {.width = t.form.lanes}, services), services_(services), count_(count) {}

  Array InLanes(Array array, bool is_read) {
    const int64 size = array.rows * array.columns;
    const Array dense = array;
    for (Value* plane : {&array.re, &array.im}) {
      if (*plane) *plane = services_.allocate(array.scalar, size * t_.form.lanes);
    }
    array.row_stride = t_.b.Int(array.columns * t_.form.lanes);
    array.column_stride = t_.b.Int(t_.form.lanes);
    if (!is_read) return array;
    // The lanes that have no matrix work on zeros.
    t_.WhenRare(count_ < t_.form.lanes, [&] { t_.For(0, size, [&](Value i) { t_.Set(array, i, t_.Zero(array)); }); });
    Copy(copier_, ByElements(array), ByMatrices(dense).Transposed(), size, count_);
    return array;
  }

  void Return(const Array& dense, const Array& array) {
    Copy(copier_, ByMatrices(dense), ByElements(array).Transposed(), count_, array.rows * array.columns);
  }

 private:
  Matrix ByMatrices(const Array& a) const { return {a.re, a.im, a.scalar, t_.b.Int(a.rows * a.columns), t_.b.Int(1)}; }
  Matrix ByElements(const Array& a) const { return {a.re, a.im, a.scalar, t_.b.Int(t_.form.lanes), t_.b.Int(1)}; }

  Team& t_;
  Team copier_;
  Services& services_;
  Value count_;
};

}  // namespace

void EmitFactorization(emit::Scope& scope, const plan::Stage& stage, const schedule::Factoring& form, Value item,
                       Services& services) {
  kernel::Builder& b = scope.builder();
  const ir::Node& node = *stage.members[0];
  const plan::ArrayTable& table = scope.plan().arrays;
  const ir::MatrixSignature signature = ir::SignatureOf(node);
  const Value first = item * form.lanes;
  const auto open = [&](const Shape& shape, const std::function<Value()>& next_plane) {
    const Dims& dims = shape.dimensions();
    const int64 rows = shape.rank() == std::ssize(signature.batch) + 2 ? dims[dims.size() - 2] : 1;
    const Scalar scalar = kernel::ScalarOf(RealTypeOf(shape.element_type()));
    const auto plane = [&] {
      const Value start = next_plane();
      return start ? b.Offset(start, first * (rows * dims.back()), BytesOf(scalar)) : start;
    };
    const Value re = plane();
    return Array{{re, IsComplex(shape.element_type()) ? plane() : Value(), scalar, b.Int(dims.back()), b.Int(1)},
                 rows,
                 dims.back()};
  };
  Problem dense{node.Get<ir::MatrixSpec>()};
  auto operand = node.operands.begin();
  for (const Shape& shape : signature.operands)
    dense.operands.push_back(open(shape, [&] { return scope.BufferOf(table.Of(*operand++)).pointer; }));
  int result = table.Of(&node);
  for (const Shape& shape : signature.results) {
    dense.results.push_back(open(shape, [&] {
      const int array = result++;
      return std::ranges::count(stage.writes, array, &plan::Access::array) > 0 ? scope.BufferOf(array).pointer
                                                                               : Value();
    }));
  }

  Team t(b, dense.operands[0].scalar, form, services);
  if (form.lanes == 1) return EmitRoutine(node.op, t, dense);
  Interleaver interleaver(t, services, Min(Product(signature.batch) - first, form.lanes));
  Problem p{dense.spec};
  for (const Array& array : dense.operands) p.operands.push_back(interleaver.InLanes(array, true));
  for (const Array& array : dense.results) p.results.push_back(interleaver.InLanes(array, false));
  EmitRoutine(node.op, t, p);
  for (size_t i = 0; i < p.results.size(); ++i) interleaver.Return(dense.results[i], p.results[i]);
}

}  // namespace ingot::linalg
