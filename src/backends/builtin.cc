#include "backends/builtin.h"

#include <mutex>

#include "backends/interpreter/backend.h"
#include "runtime/registry.h"
#ifdef INGOT_HAVE_CPU
#include "backends/cpu/backend.h"
#endif

namespace ingot::backends {

void RegisterBuiltins() {
  static std::once_flag once;
  std::call_once(once, [] {
#ifdef INGOT_HAVE_CPU
    runtime::RegisterBackend("cpu", cpu::GetBackend());
#endif
    runtime::RegisterBackend("interpreter", interpreter::GetBackend());
  });
}

}  // namespace ingot::backends
