// Where a kernel's arrays are while its code is written. Every back end's schedules start from this.
#pragma once

#include <map>

#include "kernel/evaluator.h"
#include "schedule/box.h"

namespace ingot::emit {

using index::Index;
using index::Indices;
using kernel::MemRef;
using kernel::Scalar;
using kernel::Value;
using schedule::AxisGroup;
using schedule::Box;

class Scope {
 public:
  Scope(kernel::Builder& builder, const plan::GraphPlan& plan) : builder_(builder), plan_(plan) {}

  kernel::Builder& builder() const { return builder_; }
  const target::Target& target() const { return builder_.target(); }
  const plan::GraphPlan& plan() const { return plan_; }

  // Before it is bound: says that an array's pointer will be to the element at this offset, and not to the first.
  void Shift(int array, int64 offset) { shifts_[array] = offset; }
  void Bind(int array, Value pointer, Dims dims, Indices origin = {});
  void Bind(int array, const kernel::Registers& registers);
  const MemRef& BufferOf(int array) const;
  // The buffer behind a node that is in memory, with the node's dimensions.
  MemRef BufferOf(ir::Value node) const;
  // From now on an index is clamped in each dimension. An element that a pad discards then never comes from another
  // row, which other threads may be writing.
  void ClampIndices() { clamps_ = true; }
  Index OffsetOf(const index::Element& element) const;
  // Gives what the stage loads, and nothing for what it computes.
  Value Load(const plan::Stage& stage, const index::Element& element) const;
  kernel::Evaluator NewEvaluator(const plan::Stage& stage) const;
  // An access's offset in its buffer, apart from a constant, over the axes of the stage's domain.
  Index OffsetOf(const plan::Access& access) const;

 private:
  kernel::Builder& builder_;
  const plan::GraphPlan& plan_;
  std::map<int, MemRef> buffers_;
  std::map<int, int64> shifts_;
  bool clamps_ = false;
};

}  // namespace ingot::emit
