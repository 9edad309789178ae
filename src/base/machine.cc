#include "base/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>
#include <vector>

#include "base/error.h"

namespace ingot {
namespace {

// The positive numbers that a file starts with. "max" and -1, which mean no limit, end the list.
std::vector<int64> ReadNumbers(const std::string& path) {
  std::ifstream file(path);
  std::vector<int64> numbers;
  for (int64 number = 0; file >> number && number > 0;) numbers.push_back(number);
  return numbers;
}

template <class T>
void Tighten(std::optional<T>& limit, T value) {
  limit = std::min(limit.value_or(value), value);
}

void ReadFolder(const std::string& folder, CgroupLimits& limits) {
  std::vector<int64> quota = ReadNumbers(folder + "/cpu.max");
  if (quota.empty()) {
    quota = ReadNumbers(folder + "/cpu.cfs_quota_us");
    for (int64 period : ReadNumbers(folder + "/cpu.cfs_period_us")) quota.push_back(period);
  }
  if (quota.size() == 2) Tighten(limits.processors, static_cast<double>(quota[0]) / static_cast<double>(quota[1]));
  for (const char* name : {"/memory.max", "/memory.limit_in_bytes"}) {
    for (int64 bytes : ReadNumbers(folder + name)) Tighten(limits.memory_bytes, bytes);
  }
}

const CgroupLimits& OwnLimits() {
  static const CgroupLimits limits = ReadCgroupLimits();
  return limits;
}

}  // namespace

CgroupLimits ReadCgroupLimits(const std::string& root) {
  CgroupLimits limits;
  std::ifstream memberships(root + "/proc/self/cgroup");
  // A line is "number:controllers:path", with no controllers in version 2.
  for (std::string line; std::getline(memberships, line);) {
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string mount = root + "/sys/fs/cgroup/" + line.substr(first + 1, second - first - 1);
    // A container often has its own group mounted at the top, so missing folders are passed over.
    for (std::string path = line.substr(second + 1); path.starts_with('/'); path.resize(path.rfind('/'))) {
      ReadFolder(mount + path, limits);
    }
    ReadFolder(mount, limits);
  }
  return limits;
}

int DefaultThreadCount() {
  cpu_set_t allowed;
  auto count = static_cast<double>(sysconf(_SC_NPROCESSORS_ONLN));
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) count = CPU_COUNT(&allowed);
  // Rounding down, because spinning workers that exceed a quota get the whole process throttled.
  count = std::min(count, std::floor(OwnLimits().processors.value_or(count)));
  return std::max(1, static_cast<int>(count));
}

int64 MemoryLimit() {
  static const int64 limit = [] {
    const int64 pages = sysconf(_SC_PHYS_PAGES);
    const int64 physical = pages > 0 ? pages * sysconf(_SC_PAGESIZE) : std::numeric_limits<int64>::max();
    return std::min(physical, OwnLimits().memory_bytes.value_or(physical));
  }();
  return limit;
}

void CheckFitsInMemory(int64 bytes, std::string_view what) {
  if (bytes <= MemoryLimit()) return;
  constexpr double kGibibyte = 1 << 30;
  TooLarge("{} needs {} bytes ({:.1f} GiB) of memory, but this machine or its cgroup has {:.1f} GiB", what, bytes,
           static_cast<double>(bytes) / kGibibyte, static_cast<double>(MemoryLimit()) / kGibibyte);
}

}  // namespace ingot
