#include "driver/weights/passes.h"
#include "ir/equality.h"
#include "ir/rewrite.h"
#include "ops/expr.h"

namespace ingot::driver {
namespace {

using ir::Op;
using ir::Value;
using ops::Expr;

// The low halves of this many bytes come before their high halves, so that a vector of either is one load.
constexpr int64 kBlockBytes = 16;

Literal PackedNibbles(const Literal& array) {
  const std::span<const std::byte> codes = array.bytes();
  Literal packed(ArrayShape(U8, {CeilDiv(std::ssize(codes), 2 * kBlockBytes), kBlockBytes}));
  const std::span<std::byte> bytes = packed.bytes();
  for (size_t i = 0; i < codes.size(); ++i)
    bytes[i / (2 * kBlockBytes) * kBlockBytes + i % kBlockBytes] |= (codes[i] & std::byte{15})
                                                                    << (i / kBlockBytes % 2 * 4);
  return packed;
}

Value UnpackedNibbles(Expr packed, const Shape& shape) {
  const Expr codes = packed.With(packed.builder->Concatenate({packed & 15, packed >> 4}, 1));
  return Reshape(
      Slice(Reshape(Bitcast(Convert(codes, U4), shape.element_type()), {codes->size()}), 0, 0, ElementCount(shape)),
      shape.dimensions());
}

}  // namespace

Graphs ShieldConstants(Graphs graphs, Precomputation& precomputation) {
  // Each constant as it was given, and as it is stored.
  std::unordered_multimap<uint64, std::pair<ir::ConstantValue, ir::ConstantValue>> known;
  const auto stored = [&](const ir::Node& node) {
    const auto& given = node.Get<ir::ConstantValue>();
    const uint64 hash = ir::HashOperation(&node);
    for (auto [match, end] = known.equal_range(hash); match != end; ++match) {
      if (match->second.first == given) return match->second.second;
    }
    const ir::ConstantValue value =
        InfoOf(node.type()).bits == 4 ? precomputation.Converted(given, PackedNibbles) : given;
    return known.emplace(hash, std::pair(given, value))->second.second;
  };
  for (ir::GraphPtr& graph : graphs) {
    graph = ir::Rewrite(graph, [&](ir::Builder& builder, const ir::Node& node, const auto&, const auto&) -> Value {
      if (node.op != Op::kConstant || node.size() <= kSmallElements) return nullptr;
      // The optimizer learns from tables of indices, and a copy in a process costs less than one in a file.
      if (precomputation.shares() && (node.type() == S32 || node.type() == S64 || IsComplex(node.type())))
        return nullptr;
      const std::span<const std::byte> bytes = node.Get<ir::ConstantValue>().literal->bytes();
      if (std::equal(bytes.begin() + ByteWidth(node.type()), bytes.end(), bytes.begin())) return nullptr;
      const Expr shielded(builder, builder.Unary(Op::kBarrier, builder.Emit(Op::kConstant, {}, stored(node))));
      return InfoOf(node.type()).bits == 4 ? UnpackedNibbles(shielded, node.shape) : shielded;
    });
  }
  return graphs;
}

}  // namespace ingot::driver
