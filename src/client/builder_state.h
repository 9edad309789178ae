// The graph behind a ComputationBuilder: handles, the deferred error and the choice of result.
#pragma once

#include "client/state.h"
#include "ingot/computation_builder.h"
#include "ir/builder.h"

namespace ingot::internal {

class BuilderState {
 public:
  using Handle = ComputationDataHandle;
  // Adds one operation's nodes, and gives its value, or null if it has none.
  using Emitter = std::function<ir::Value(ir::Builder& b, const ir::Values& operands)>;

  BuilderState(Client* owner, std::string computation_name);

  // Whatever goes wrong becomes the deferred error, with the call's place, method and operand shapes.
  Handle Enqueue(std::string_view method, CallSite site, ArraySlice<Handle> operands, const Emitter& emit);
  // For an operation that is just one node.
  Handle Enqueue(std::string_view method, CallSite site, ArraySlice<Handle> operands, ir::Op op,
                 ir::Attributes attributes = {});

  // These throw the deferred error, or one about the handle.
  ir::Value Find(const Handle& handle, std::string_view method, CallSite site) const;
  void SetResult(const Handle& handle, CallSite site);
  // The graph of just one value.
  ir::GraphPtr ExtractConstant(const Handle& handle, CallSite site) const;

  StatusOr<std::unique_ptr<Computation>> Build(CallSite site);
  void NoteError(const Status& error);

  Client* const client;
  const std::string name;
  bool die_on_error = false;
  std::weak_ptr<BuilderState> parent;

 private:
  void Reset();
  ir::GraphPtr Finish(CallSite site);
  // The graph of the nodes that are kept.
  ir::GraphPtr Copy(const std::vector<bool>& kept, ir::Value root) const;

  uint64 id_ = 0;  // new after each Build, so that stale handles are recognized
  std::unique_ptr<ir::Builder> builder_;
  Status error_;
  ir::Value result_ = nullptr;
  std::optional<size_t> nodes_at_set_result_;
};

// An error from the graph's builder starts with the place and its own op. This names the user's call instead.
std::string Reworded(std::string message, CallSite site, std::string_view method, const std::vector<Shape>& operands);

Dims ToDims(ArraySlice<int64> values);
std::vector<ComputationDataHandle> JoinHandles(ArraySlice<ComputationDataHandle> a,
                                               ArraySlice<ComputationDataHandle> b);
// A computation that is applied to many elements, in no particular order.
ir::GraphPtr ElementFunction(const Computation& computation);

}  // namespace ingot::internal
