// One compilation of a function that was given to Jit.
#pragma once

#include "client/state.h"
#include "tensor/tracing.h"
#include "tensor/views.h"

namespace ingot::tensor {

// What compiled code assumes about one of a call's arrays.
struct LeafForm {
  Shape shape;  // the empty tuple for a tensor with an error, or one that is a destination
  bool is_weak = false;
  bool is_column_major = false;
};

}  // namespace ingot::tensor

namespace ingot::internal {

struct JitEntry {
  // The signature.
  const void* types;
  std::vector<size_t> lengths;
  std::vector<tensor::LeafForm> arguments;
  std::vector<tensor::LeafForm> destinations;
  bool updates;

  CallSite site;
  Status error = {};
  std::shared_ptr<const void> form = {};
  std::vector<tensor::LeafForm> results = {};
  std::shared_ptr<const ExecutableState> code = {};
  const JitEntry* next = nullptr;  // in its cache
};

}  // namespace ingot::internal
