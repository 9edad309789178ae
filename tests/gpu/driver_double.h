// What the double of cuBLASLt uses of the driver's.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <functional>

namespace driver_double {

[[noreturn]] inline void Break(const char* rule) {
  std::fprintf(stderr, "double: broken rule: %s\n", rule);
  std::_Exit(99);
}

inline void Expect(bool holds, const char* otherwise) {
  if (!holds) Break(otherwise);
}

void Count(const char* what);
// The host's view of a range of the device's memory.
std::byte* Bytes(CUdeviceptr address, size_t size);
CUresult Submit(CUstream stream, std::function<void()> work);

}  // namespace driver_double
