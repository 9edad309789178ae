#include "backends/builtin.h"

#include <mutex>

#include "backends/cpu/backend.h"
#include "backends/interpreter/backend.h"
#include "runtime/registry.h"

namespace ingot::backends {

void RegisterBuiltins() {
  static std::once_flag once;
  std::call_once(once, [] {
    runtime::RegisterBackend("cpu", cpu::GetBackend());
    runtime::RegisterBackend("interpreter", interpreter::GetBackend());
  });
}

}  // namespace ingot::backends
