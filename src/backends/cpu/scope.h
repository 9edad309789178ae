// What the schedule of a stage works with.
#pragma once

#include <map>

#include "backends/cpu/panels.h"
#include "schedule/scope.h"

namespace ingot::cpu {

using kernel::Buffer;
using kernel::Index;
using kernel::Indices;
using kernel::Scalar;
using kernel::Value;
using schedule::AxisGroup;
using schedule::Box;

class Scope : public schedule::Scope {
 public:
  // Without a frame the code is inlined into the program: it has one thread, no scratch and no loops.
  Scope(kernel::Builder& builder, const plan::GraphPlan& plan, Value frame, Value worker, int threads);
  bool is_inlined() const { return !frame_; }

  // Memory of this worker's own, for the rest of the kernel. Asking again with the same key gives the same memory.
  Buffer Scratch(Scalar scalar, const Dims& dims, const void* key = nullptr);
  int64 scratch_bytes() const { return scratch_bytes_; }

  // How many threads should share work of about this many cycles.
  int ThreadsFor(double cycles) const;
  // Runs the items on that many threads, neighbours mostly on the same one. A kernel does this once.
  void ForEachItem(int64 count, double cycles, const std::function<void(const Index&)>& body);
  bool is_parallel() const { return is_parallel_; }

  // A variable of a stage's that keeps its value from one item to the next. It starts as -1.
  void DeclareTag(const plan::Stage& stage) { tags_.emplace(&stage, builder_.NewVariable(builder_.Int(-1))); }
  const kernel::Variable& TagOf(const plan::Stage& stage) const { return tags_.at(&stage); }

  // What the contractions so far have chosen to pack.
  Packings& packings() { return packings_; }

 private:
  Value WorkerMemory(Value worker) const;

  kernel::Builder& builder_;
  Value frame_;
  Value worker_;
  int threads_;
  bool is_parallel_ = false;
  int64 scratch_bytes_ = 0;
  std::map<const void*, std::pair<int64, int64>> scratch_;  // offset and bytes
  std::map<const plan::Stage*, kernel::Variable> tags_;
  Packings packings_;
};

// How many items to cut work into, so that a thread that falls behind leaves its share to the others.
inline int64 ItemsFor(int64 threads) { return threads == 1 ? 1 : 16 * threads; }
// The lanes that suit most of a stage's work.
int VectorWidth(const plan::Stage& stage, const kernel::Target& target);
// How many registers a vector should span. A long chain of dependent instructions fills the processor's scheduler
// before the next step's are in sight, and a wider vector interleaves several such chains. It costs compile time.
int Widening(const plan::Stage& stage, const kernel::Target& target);
// A rough guess at the time of a stage over a box.
double EstimateCycles(const plan::Stage& stage, const Dims& extents, const kernel::Target& target);

}  // namespace ingot::cpu
