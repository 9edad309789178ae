// The host of programs that the command line runs.
#pragma once

#include "formats/checks.h"
#include "runtime/host.h"

namespace ingot::cli {

class CheckingHost : public runtime::DefaultHost {
 public:
  void Call(const ir::HostCallSite& site, const void* const* operands, void* const* results) override {
    if (!formats::IsCheck(site)) return DefaultHost::Call(site, operands, results);
    formats::RunCheck(site, operands);
  }
};

}  // namespace ingot::cli
