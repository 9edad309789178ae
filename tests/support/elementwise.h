// Runs the kernel IR of one element-wise node over arrays.
#pragma once

#include "ir/builder.h"
#include "kernel/elementwise.h"
#include "support/jit.h"

namespace ingot::testing {

// The node's operands are parameters, or constants that its lowering gets to see. Its size is a multiple of `lanes`.
inline Literal RunLowered(const ir::Node& node, const std::vector<const Literal*>& operands, int lanes,
                          const std::string& cpu = "") {
  const auto body = [&](kernel::Builder& b) {
    b.For(b.Int(0), b.Int(node.size()), lanes, [&](kernel::Value i) {
      std::vector<kernel::Value> values;
      for (int k = 0; k < std::ssize(operands); ++k) {
        const PrimitiveType type = node.operands[k]->type();
        const kernel::Scalar scalar = kernel::ScalarOf(type);
        values.push_back(node.operands[k]->op == ir::Op::kConstant
                             ? b.Int(scalar, static_cast<int64>(ElementBits(*operands[k], 0)))
                             : b.Read({scalar, lanes}, b.Offset(b.Argument(k + 1), i, ByteWidth(type))));
      }
      b.Store(b.Offset(b.Argument(0), i, ByteWidth(node.type())),
              b.Splat(kernel::LowerElementwise(node, values), lanes));
    });
  };
  const auto data = [&](size_t k) { return k < operands.size() ? operands[k]->bytes().data() : nullptr; };
  Literal result(node.shape);
  JitFunction(std::vector(4, kernel::Scalar::kPointer), body, cpu)(result.bytes().data(), data(0), data(1), data(2));
  return result;
}

}  // namespace ingot::testing
