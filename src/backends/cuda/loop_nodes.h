// Loops that the device follows by itself, as conditional nodes of a graph.
#pragma once

#include <functional>
#include <memory>

#include "backends/cuda/driver.h"

namespace ingot::cuda {

// Every call needs the context to be current.
class LoopNodes {
 public:
  // Null if the driver is older than CUDA 12.4.
  static std::unique_ptr<LoopNodes> Open(Handle context);

  // A graph that repeats what `issue` gives the stream, until that leaves the byte `condition` clear or the word
  // `cancel` is set. Null if the driver refuses, as it does for work that such a node cannot hold.
  Handle Instantiate(Handle stream, const std::function<void()>& issue, Address condition, Address cancel) const;

 private:
  struct NodeParameters;

  explicit LoopNodes(Handle context) : context_(context) {}

  const Driver& cu_ = Driver::Get();
  const Handle context_;
  Handle decide_ = nullptr;  // the kernel that ends each step

  // NOLINTBEGIN(readability-identifier-naming): the names are CUDA's
#define INGOT_CUDA_FUNCTION(name, ...) \
  Result (*const name)(__VA_ARGS__) = cu_.library.Get<Result(__VA_ARGS__)>("cu" #name)
  INGOT_CUDA_FUNCTION(GraphCreate, Handle* graph, unsigned flags);
  INGOT_CUDA_FUNCTION(GraphConditionalHandleCreate, uint64* handle, Handle graph, Handle context, unsigned initial,
                      unsigned flags);
  INGOT_CUDA_FUNCTION(GraphAddNode, Handle* node, Handle graph, const Handle* after, size_t count,
                      NodeParameters* parameters);
  INGOT_CUDA_FUNCTION(StreamBeginCaptureToGraph, Handle stream, Handle graph, const Handle* after, const void* edges,
                      size_t count, int mode);
#undef INGOT_CUDA_FUNCTION
  // NOLINTEND(readability-identifier-naming)
};

}  // namespace ingot::cuda
