// What the library asks of the Python package. python/ingot/_callbacks.py is the other side.
#pragma once

#include <atomic>
#include <cstdint>

namespace ingot::pjrt {

struct PythonHooks {
  // Serves the custom call formats::kPythonCall, whose `config` says what to do. Returns null, or an error's message.
  // `dims` holds the dimensions of one operand after another, which may be a device's pieces.
  const char* (*call)(const char* config, const void* const* operands, const std::int64_t* dims, void* const* results);
  // Adds 1 or -1 to the number of programs that need the function with this `config` kept alive.
  void (*hold)(const char* config, int change);
  // Whether Ctrl-C raises KeyboardInterrupt, rather than goes to a handler of the user's.
  int (*interrupt_raises)();
  // On the main thread: acts on a SIGINT once the user's current statement has ended.
  void (*interrupt_soon)();
  // Writes the handlers of jax.ffi with this name, by stage, if there are any.
  void (*find_handlers)(const char* name, void** handlers);
  // Of the handlers' state whose type has its id at this address. Null if it is not known.
  void (*(*find_deleter)(const void* type))(void*);
};

// Null without the package.
inline std::atomic<const PythonHooks*> python_hooks = nullptr;
// From then on the hooks may be gone at any moment, so only a call that Python itself makes may use one.
inline std::atomic<bool> python_is_exiting = false;

}  // namespace ingot::pjrt
