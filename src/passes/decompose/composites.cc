// Chooses the decomposition of each op, and holds that of bitcasts.
#include "base/error.h"
#include "ir/accumulation.h"
#include "ir/matrix_ops.h"
#include "ir/rewrite.h"
#include "ops/decompositions.h"
#include "ops/factorizations.h"
#include "passes/decompose.h"

namespace ingot::passes {
namespace decompose {
namespace {

using namespace ops;

// A CPU keeps the smallest in registers, where they fuse with their neighbours. A GPU has only one group for a matrix's
// kernel, but all of them for these ops' products.
bool IsWrittenOut(const ir::Node& node, const target::Target* target) {
  constexpr int64 kLargestInRegisters = 4;
  const ir::MatrixSignature signature = ir::SignatureOf(node);
  const bool is_tiny = std::max(signature.rows, signature.columns) <= kLargestInRegisters;
  if (node.op == Op::kLu) return is_tiny;
  return (node.op == Op::kCholesky || node.op == Op::kTriangularSolve) &&
         (is_tiny || target == nullptr || target->has_groups());
}

Value DecomposeMatrixOp(const ir::Node& node, const Exprs& x, const target::Target* target) {
  const auto& spec = node.Get<ir::MatrixSpec>();
  if (spec.planes > 0 || !IsWrittenOut(node, target)) return nullptr;
  return node.op == Op::kLu         ? UnrolledLu(x[0])
         : node.op == Op::kCholesky ? Cholesky(spec, x[0])
                                    : TriangularSolve(spec, x[0], x[1]);
}

bool NeedsDecomposing(const ir::Node& node, const Regions& regions) {
  switch (node.op) {
    case Op::kMap:
    case Op::kFft:
    case Op::kRngBits: return true;
    case Op::kBitcast: return node.rank() != node.operands[0]->rank();
    case Op::kWhile:
    case Op::kConditional: return false;
    case Op::kSelectAndScatter:
      if (IsComplex(node.type())) return true;
      [[fallthrough]];
    default: return std::ranges::any_of(regions, [](const GraphPtr& region) { return !ir::IsScalarFunction(*region); });
  }
}

// Skips what would keep a region from being a scalar function although it does nothing.
Value Forwarded(const ir::Node& node, const Values& operands) {
  if (node.op == Op::kGetTupleElement && operands[0]->op == Op::kTuple) return operands[0]->operands[node.Get<int64>()];
  const bool moves = node.op == Op::kBroadcast || node.op == Op::kReshape || node.op == Op::kTranspose;
  return moves && node.rank() == 0 && operands[0]->rank() == 0 ? operands[0] : nullptr;
}

Value Decompose(Builder& builder, const ir::Node& node, const Values& values, const Regions& regions) {
  if (!NeedsDecomposing(node, regions)) return Forwarded(node, values);
  const Exprs operands = ExprsOf(builder, values);
  if (node.op != Op::kRngBits && ByteSize(node.shape) == 0) {
    Values empty;
    for (const Shape& shape : Leaves(node.shape))
      empty.push_back(builder.Full(shape.element_type(), shape.dimensions(), 0));
    return builder.Pack(std::move(empty));
  }
  switch (node.op) {
    case Op::kMap: return Map(builder, node, operands, *regions[0]);
    case Op::kFft: return Fft(node, operands[0]);
    case Op::kRngBits: return RngBits(node.Get<ir::RngBitsSpec>(), operands[0]);
    case Op::kBitcast: return UnequalBitcast(operands[0], node.type());
    case Op::kSelectAndScatter: return SelectAndScatter(builder, node, operands, regions);
    default: return ElementLoops(builder, node, operands, *regions[0]);
  }
}

}  // namespace

}  // namespace decompose

ir::GraphPtr WidenAccumulators(const ir::GraphPtr& graph) {
  // Widening a scatter's whole array may cost far more than the scatter, so LowerScatter chooses how. But it never
  // sees one that becomes a loop.
  const auto is_widened = [](const ir::Node& node) {
    return (node.op != ir::Op::kScatter || !ir::IsScalarFunction(*node.regions[0])) && ir::AccumulatesInF32(node);
  };
  if (!ir::AnyNode(*graph, is_widened)) return graph;
  return ir::Rewrite(graph, [&](ir::Builder& builder, const ir::Node& node, const ir::Values& operands, const auto&) {
    return is_widened(node) ? ir::InF32(builder, node, operands) : nullptr;
  });
}

ir::GraphPtr DecomposeComposites(ir::GraphPtr graph, const target::Target* target) {
  using MatrixRule = std::function<ir::Value(const ir::Node&, const ops::Exprs&)>;
  const auto on_matrix_ops = [&](const MatrixRule& rule) {
    return ir::Rewrite(graph, [&](ir::Builder& builder, const ir::Node& node, const ir::Values& operands, const auto&) {
      return ir::IsMatrixOp(node.op) ? rule(node, ops::ExprsOf(builder, operands)) : nullptr;
    });
  };
  if (ir::AnyNode(*graph, [](const ir::Node& node) { return ir::IsMatrixOp(node.op); })) {
    graph = on_matrix_ops(ops::WithoutOddCases);
    graph = on_matrix_ops(
        [&](const ir::Node& node, const ops::Exprs& x) { return decompose::DecomposeMatrixOp(node, x, target); });
  }
  if (!ir::AnyNode(*graph, [](const ir::Node& node) { return decompose::NeedsDecomposing(node, node.regions); })) {
    return graph;
  }
  return ir::Rewrite(graph, decompose::Decompose);
}

}  // namespace ingot::passes
