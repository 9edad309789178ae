// Calls to the handlers that libraries register with jax.ffi.
#pragma once

#include <memory>

#include "ir/host.h"

namespace ingot::pjrt {

// One place in a program, with the handler's attributes and state. Safe to call from several threads.
class ForeignCall {
 public:
  // Throws if no handler has the site's name, or if it refuses the attributes.
  explicit ForeignCall(const ir::HostCallSite& site);
  ForeignCall(const ForeignCall&) = delete;
  ForeignCall& operator=(const ForeignCall&) = delete;
  ~ForeignCall();

  bool Serves(const ir::HostCallSite& site) const;
  void Call(const ir::HostCallSite& site, const void* const* operands, void* const* results, int64 run,
            int64 device) const;

 private:
  class Bound;
  std::unique_ptr<Bound> bound_;
};

}  // namespace ingot::pjrt
