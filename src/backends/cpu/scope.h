// What the schedule of a stage works with.
#pragma once

#include <map>

#include "backends/emit/functions.h"
#include "backends/emit/scope.h"
#include "schedule/schedule.h"

namespace ingot::cpu {

using emit::AxisGroup;
using emit::Box;
using index::Index;
using index::Indices;
using kernel::MemRef;
using kernel::Scalar;
using kernel::Value;
using schedule::StageSchedule;

class Scope : public emit::Scope {
 public:
  // Without a frame the code is inlined into the program: it has one thread, no scratch and no loops.
  Scope(kernel::Builder& builder, const plan::GraphPlan& plan, Value frame, Value worker,
        emit::FunctionSet* functions = nullptr);
  bool is_inlined() const { return !frame_; }

  Value context() const;
  Value ScalarArgument(int64 number) const;  // an s64
  // For the functions that the kernel calls.
  emit::FunctionSet& functions() const { return *functions_; }

  // Memory of this worker's own, for the rest of the kernel. Asking again with the same key gives the same memory.
  MemRef Scratch(Scalar scalar, const Dims& dims, const void* key = nullptr);
  int64 scratch_bytes() const { return scratch_bytes_; }

  // A kernel does this once, and only a division for one thread may be nested in it.
  void ForEachItem(const schedule::Division& division, const std::function<void(const Index&)>& body) const;

  // A variable of a stage's that keeps its value from one item to the next. It starts as -1.
  void DeclareTag(const plan::Stage& stage) { tags_.emplace(&stage, builder_.NewVariable(builder_.Int(-1))); }
  const kernel::Variable& TagOf(const plan::Stage& stage) const { return tags_.at(&stage); }

 private:
  kernel::Builder& builder_;
  Value frame_;
  Value worker_;
  emit::FunctionSet* functions_;
  int64 scratch_bytes_ = 0;
  std::map<const void*, std::pair<int64, int64>> scratch_;  // offset and bytes
  std::map<const plan::Stage*, kernel::Variable> tags_;
};

// The start of a worker's own memory.
Value WorkerMemory(Value frame, Value worker);

// This worker's part in the items. Neighbours mostly run on the same one.
void ShareItems(Value frame, Value worker, const schedule::Division& division,
                const std::function<void(const Index&)>& body);

}  // namespace ingot::cpu
