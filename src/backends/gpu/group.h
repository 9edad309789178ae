// What the schedule of a stage works with on a GPU: the code of one thread in a group, and the launches that run it.
#pragma once

#include <map>

#include "backends/emit/scope.h"

namespace ingot::gpu {

using emit::AxisGroup;
using emit::Box;
using index::Index;
using index::Indices;
using kernel::AsIndex;
using kernel::MemRef;
using kernel::Scalar;
using kernel::Value;
using kernel::Variable;

using IndexBody = std::function<void(const Index&)>;

// An array that passes from one of a kernel's launches to the next.
struct Workspace {
  Scalar scalar;
  int64 count;
  int64 offset;
};

class Group : public emit::Scope {
 public:
  // The function's parameters are those pointers, one for the workspace, and then numbers. Shared memory below
  // `shared_floor` is someone else's.
  Group(kernel::Builder& builder, const plan::GraphPlan& plan, std::vector<Value> pointers, int64 shared_floor = 0)
      : Scope(builder, plan), pointers_(std::move(pointers)), shared_top_(shared_floor) {}

  int64 size() const { return target().group_size; }
  Index thread() const { return AsIndex(builder().ThreadNumber(), 0, size() - 1); }
  Value Emit(const Index& index) const { return EmitIndex(builder(), index); }
  const std::vector<Value>& pointers() const { return pointers_; }
  Value Number(int number) const { return builder().Argument(static_cast<int>(pointers_.size()) + 1 + number); }
  MemRef Open(const Workspace& workspace) const;

  // Memory of the group's, on a stack. Whoever releases it has passed a barrier since its last use.
  MemRef Shared(Scalar scalar, const Dims& dims);
  int64 shared_top() const { return shared_top_; }
  void ReleaseShared(int64 top) { shared_top_ = top; }

  // The value of the thread whose number is this one's xor `distance`, which is below a warp's size. All threads call
  // it.
  Value Exchange(Value value, int64 distance);
  // Over each `lanes` neighbouring threads, in a fixed order. It needs warps, and all threads call it.
  struct Scanned {
    Value before;  // of the lanes below this one
    Value total;
  };
  Scanned Scan(Value value, int64 lanes, Value identity, const std::function<Value(Value, Value)>& combine);

  // Gives each batch a group of its own. Inside a batch, such as a pipeline's step, the group takes them in turn.
  void ForEachBatch(int64 count, const IndexBody& body);
  // Likewise gives each item a thread, neighbours to neighbours. The body must not have a barrier.
  void ForEachItem(int64 count, const IndexBody& body);
  // Runs the body in the threads whose index is below the limit, with that known.
  void IfBelow(const Index& index, int64 limit, const IndexBody& body) const;

  // The index, or the last one below the limit.
  Index Clamped(const Index& index, int64 limit) const;
  // For code that one group runs by itself.
  void EnterBatch() { groups_ = 1; }
  bool is_in_batch() const { return groups_ >= 0; }
  int64 groups() const { return groups_; }

 private:
  std::vector<Value> pointers_;
  int64 groups_ = -1;
  int64 shared_top_;
};

// Turns one kernel of the plan into functions and their launches.
class Launcher {
 public:
  struct Launch {
    int64 function;
    int64 groups;
    Dims numbers;
  };
  // Gives the function's number in the module.
  using AddFunction = std::function<int64(kernel::Function)>;

  Launcher(const plan::GraphPlan& plan, const plan::Kernel& kernel, const target::Target& target, AddFunction add)
      : plan_(plan), kernel_(kernel), target_(target), add_(std::move(add)) {}

  const target::Target& target() const { return target_; }
  Workspace Reserve(Scalar scalar, int64 count);

  // The launch is still to be added, once or more, with that many numbers. Groups have the usual size unless it says.
  Launch Define(int numbers, const std::function<void(Group&)>& body, int64 threads = 0);
  void Add(Launch launch, Dims numbers = {});
  void Run(const std::function<void(Group&)>& body, int64 threads = 0) { Add(Define(0, body, threads)); }

  const std::vector<Launch>& launches() const { return launches_; }
  int64 workspace_bytes() const { return workspace_bytes_; }

 private:
  const plan::GraphPlan& plan_;
  const plan::Kernel& kernel_;
  const target::Target& target_;
  AddFunction add_;
  std::vector<Launch> launches_;
  int64 workspace_bytes_ = 0;
};

}  // namespace ingot::gpu
