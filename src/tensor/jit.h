// One compilation of a function that was given to Jit.
#pragma once

#include "client/state.h"
#include "tensor/tracing.h"
#include "tensor/views.h"

namespace ingot::internal {

struct JitEntry : Signature {
  CallSite site;
  Tensors arguments = {};  // describe them
  Tensors results = {};
  Status error = {};
  std::shared_ptr<const void> form = {};
  std::shared_ptr<const ExecutableState> code = {};  // null after an error
};

}  // namespace ingot::internal
