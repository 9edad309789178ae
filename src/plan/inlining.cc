#include "plan/inlining.h"

namespace ingot::plan {
namespace {

constexpr int64 kAlwaysInlinedPoints = 16;
// Beyond these, the call costs little beside the work, while LLVM's time keeps growing.
constexpr int64 kMaxVectors = 16;
constexpr int64 kMaxInlinedSize = 300;
// Up to this size, a few shuffles read an array in any order.
constexpr int64 kMaxShuffledElements = 64;

int64 VectorsIn(ArraySlice<int64> dims, int64 row, int64 element_bytes, const target::Target& target) {
  return Product(dims) / row * CeilDiv(row * element_bytes, target.vector_bytes);
}

// Narrower types are mostly widened to 4 bytes for arithmetic.
int64 WidestElement(const GraphPlan& graph, const Stage& stage) {
  const int64 written = ByteWidth(graph.arrays.ShapeOf(stage.writes[0].array).element_type());
  return std::max<int64>(written, stage.cost_by_width[3] > 0 ? 8 : 4);
}

}  // namespace

int64 RowInVectors(ArraySlice<int64> dims) {
  int64 row = 1;
  for (auto size = dims.rbegin(); size != dims.rend() && row < kShortestRow; ++size) row *= *size;
  return row;
}

bool FitsInVectors(const Shape& array, const target::Target& target) {
  const Dims& dims = array.dimensions();
  return Product(dims) > 1 &&
         VectorsIn(dims, RowInVectors(dims), ByteWidth(array.element_type()), target) <= kMaxVectors;
}

bool IsSmallProgram(const ir::Graph& graph, const target::Target& target) {
  return std::ranges::all_of(graph.nodes(), [&](ir::Value node) {
    if (node->op == ir::Op::kWhile) return false;
    return node->shape.is_tuple() || node->size() <= 1 || node->op == ir::Op::kBroadcast ||
           FitsInVectors(node->shape, target);
  });
}

std::optional<int64> InlinedSize(const GraphPlan& graph, const Kernel& kernel, bool calls_matter,
                                 const target::Target& target) {
  const Stage& stage = kernel.stages[0];
  if (target.has_groups() || kernel.stages.size() > 1) return std::nullopt;
  const int64 work = stage.cost + std::ssize(kernel.arrays);
  if (stage.kind == StageKind::kUnrolled) return work;
  const bool contracts = stage.kind == StageKind::kContraction;
  const bool is_plain =
      stage.kind == StageKind::kMap || stage.kind == StageKind::kUpdate || stage.kind == StageKind::kReduce;
  if (!calls_matter || !(is_plain || contracts) || stage.points() == 0) return std::nullopt;

  if (contracts && stage.anchor()->operands[0]->type() != stage.anchor()->type()) return std::nullopt;

  const ArraySlice<int64> domain = stage.map_domain();
  const int64 last = InnermostAxis({domain.begin(), domain.end()});
  const int64 vectors = VectorsIn(domain, domain.empty() ? 1 : domain[last], WidestElement(graph, stage), target);
  const int64 size = vectors * (work + (contracts ? 2 * Product(Pick(stage.domain, stage.reduced)) : 0));
  if (stage.points() <= kAlwaysInlinedPoints) return size;
  const auto needs_gathers = [&](const Access& read) {
    return std::abs(read.offset.StrideOf(last).value_or(2)) > 1 &&
           ElementCount(graph.arrays.ShapeOf(read.array)) > kMaxShuffledElements;
  };
  if (vectors > kMaxVectors || size > kMaxInlinedSize || std::ranges::any_of(stage.reads, needs_gathers))
    return std::nullopt;
  return size;
}

}  // namespace ingot::plan
