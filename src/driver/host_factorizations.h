// A plugin need not know factorizations. Each becomes a call to the host, which has it compiled for the CPU.
#pragma once

#include "driver/backend.h"

namespace ingot::driver {

class HostFactorizations {
 public:
  // The graph with calls in their place.
  ir::GraphPtr TakenFrom(const ir::GraphPtr& graph);
  void Compile(const Options& given);
  // False for any other call.
  bool Serve(const ir::HostCallSite& site, const void* const* operands, void* const* results) const;

 private:
  struct Call {
    ir::HostCallSite site;
    ir::GraphPtr graph;
    std::unique_ptr<Program> program = nullptr;
  };
  std::vector<Call> calls_;
};

}  // namespace ingot::driver
