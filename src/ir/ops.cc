#include "ir/ops.h"

#include <array>

namespace ingot::ir {
namespace {

#define INGOT_OP_ROW(name, ...) OpInfo{Op::k##name, __VA_ARGS__},
constexpr auto kOps = std::to_array({INGOT_ELEMENTWISE_OPS(INGOT_OP_ROW) INGOT_STRUCTURED_OPS(INGOT_OP_ROW)});
#undef INGOT_OP_ROW

}  // namespace

const OpInfo& InfoOf(Op op) { return kOps[static_cast<size_t>(op)]; }
std::span<const OpInfo> AllOps() { return kOps; }

bool IsCommutative(Op op) {
  switch (op) {
    case Op::kAdd:
    case Op::kMul:
    case Op::kMax:
    case Op::kMin:
    case Op::kAnd:
    case Op::kOr:
    case Op::kXor:
    case Op::kMulHigh: return true;
    default: return false;
  }
}

}  // namespace ingot::ir
