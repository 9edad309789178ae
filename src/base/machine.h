// What the machine, and the cgroup that the process runs in, allow.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ingot/types.h"

namespace ingot {

// The processors that affinity and CPU quotas leave to this process; at least 1.
int DefaultThreadCount();

// Bytes of physical memory, or the cgroup's limit if that is lower.
int64 MemoryLimit();

// Throws if `bytes` is above MemoryLimit. `what` completes "... needs N bytes".
void CheckFitsInMemory(int64 bytes, std::string_view what);

struct CgroupLimits {
  std::optional<double> processors;
  std::optional<int64> memory_bytes;
};

// The tightest limits of the process's cgroups (version 1 or 2) and their ancestors. `root` prefixes /proc and /sys.
CgroupLimits ReadCgroupLimits(const std::string& root = "");

}  // namespace ingot
