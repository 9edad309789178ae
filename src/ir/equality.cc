#include "ir/equality.h"

namespace ingot::ir {

bool SameGraph(const GraphPtr& a, const GraphPtr& b) {
  return a == b || (a->root()->id == b->root()->id && std::ranges::equal(a->nodes(), b->nodes(), SameNode));
}

bool SameOperation(Value a, Value b) {
  if (a->op != b->op || a->shape != b->shape) return false;
  if (a->op == Op::kParameter) return a->parameter_number() == b->parameter_number();
  return a->attributes == b->attributes && std::ranges::equal(a->regions, b->regions, SameGraph);
}

uint64 HashOperation(Value node) {
  uint64 hash = HashCombine(static_cast<uint64>(node->op) + 1, node->type());
  const auto add = [&](ArraySlice<int64> values) {
    for (int64 value : values) hash = HashCombine(hash, value);
  };
  add(node->dims());
  if (const auto* number = std::get_if<int64>(&node->attributes)) add({*number});
  if (const auto* dims = std::get_if<Dims>(&node->attributes)) add(*dims);
  if (const auto* slice = std::get_if<SliceSpec>(&node->attributes)) add(slice->starts);
  if (const auto* pad = std::get_if<PadSpec>(&node->attributes)) add(pad->low);
  if (const auto* constant = std::get_if<ConstantValue>(&node->attributes)) {
    const std::span<const std::byte> bytes = constant->literal->bytes();
    // Of weights, a few pieces are enough to tell them apart.
    constexpr size_t kPiece = 256;
    for (size_t at = 0; at < bytes.size(); at += std::max(kPiece, bytes.size() / 64)) {
      const std::string_view piece(reinterpret_cast<const char*>(&bytes[at]), std::min(kPiece, bytes.size() - at));
      hash = HashCombine(hash, std::hash<std::string_view>()(piece));
    }
  }
  return hash;
}

bool SameNode(Value a, Value b) {
  return std::ranges::equal(a->operands, b->operands, {}, &Node::id, &Node::id) && SameOperation(a, b);
}

}  // namespace ingot::ir
