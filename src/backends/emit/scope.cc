#include "backends/emit/scope.h"

#include "base/error.h"
#include "kernel/elementwise.h"
#include "plan/signature.h"

namespace ingot::emit {

void Scope::Bind(int array, Value pointer, Dims dims, Indices origin) {
  buffers_[array] = {pointer, kernel::ScalarOf(plan_.arrays.ShapeOf(array).element_type()), std::move(dims),
                     std::move(origin)};
  if (const auto shift = shifts_.find(array); shift != shifts_.end()) buffers_[array].shift = shift->second;
}

void Scope::Bind(int array, const kernel::Registers& registers) {
  Bind(array, Value(), plan_.arrays.ShapeOf(array).dimensions());
  buffers_[array].registers = &registers;
}

const MemRef& Scope::BufferOf(int array) const {
  const auto found = buffers_.find(array);
  Require(found != buffers_.end(), "a kernel touches an array that its plan does not list");
  return found->second;
}

MemRef Scope::BufferOf(ir::Value node) const {
  MemRef buffer = BufferOf(plan_.arrays.Of(node));
  if (buffer.origin.empty()) buffer.dims = node->dims();
  return buffer;
}

Index Scope::OffsetOf(const index::Element& element) const {
  const MemRef buffer = BufferOf(element.node);
  Indices index = element.index;
  for (size_t d = 0; clamps_ && buffer.origin.empty() && d < index.size(); ++d) {
    const int64 last = std::max<int64>(buffer.dims[d] - 1, 0);
    if (index[d].min() < 0 || index[d].max() > last)
      index[d] = kernel::AsIndex(Apply(kernel::Opcode::kUMin, {EmitIndex(builder_, index[d]), last}), 0, last);
  }
  return buffer.OffsetOf(index);
}

Value Scope::Load(const plan::Stage& stage, const index::Element& element) const {
  const ir::Node& node = *element.node;
  if (!plan_.IsLoaded(&node, stage)) return {};
  const MemRef buffer = BufferOf(&node);
  const Index offset = OffsetOf(element);
  if (node.op == ir::Op::kConstant && node.size() <= plan::kMaxImmediateElements && offset.is_constant() &&
      offset.min() >= 0 && offset.max() < node.size()) {
    return kernel::ConstantElement(builder_, *node.Get<ir::ConstantValue>().literal, offset.constant());
  }
  return buffer.Read(offset);
}

kernel::Evaluator Scope::NewEvaluator(const plan::Stage& stage) const {
  return {builder_, [this, &stage](const index::Element& element) { return Load(stage, element); }};
}

Index Scope::OffsetOf(const plan::Access& access) const {
  const MemRef& buffer = BufferOf(access.array);
  return buffer.origin.empty() ? access.offset : index::RowMajorOffset(access.element.index, buffer.dims);
}

}  // namespace ingot::emit
