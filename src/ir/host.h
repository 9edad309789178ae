// What a running program asks of the process around it.
#pragma once

#include <atomic>

#include "ir/attributes.h"

namespace ingot::ir {

// A custom call that does nothing, so that its operands are computed.
inline constexpr std::string_view kKeepAlive = "dce_sink";
inline bool DoesNothing(const HostCallSite& site) {
  return site.kind == HostCallKind::kCustomCall && site.name == kKeepAlive;
}

// The functions of an OpenMP runtime that the process has already.
struct OpenMp {
  void (*parallel)(void (*body)(void*), void* data, unsigned threads, unsigned flags);  // GOMP_parallel
  int (*thread_number)();
};

class Host {
 public:
  virtual ~Host() = default;

  // Performs a HostCall, on the thread that started the run. The pointers are the arrays of the site's operands and
  // result, depth first, dense and row-major. Throwing ends the run with that error.
  virtual void Call(const HostCallSite& site, const void* const* operands, void* const* results) = 0;

  // Loops poll this flag, and the run ends with kCancelled once it is not 0.
  virtual const std::atomic<int32>* cancel_flag() const { return nullptr; }
  // If there is one, its workers run the tasks in place of Ingot's own.
  virtual const OpenMp* openmp() const { return nullptr; }
};

}  // namespace ingot::ir
