#include "target/cost.h"

#include <algorithm>

#include "base/integers.h"

namespace ingot::target {
namespace {

// For each of `threads` cores that stream side by side.
double BytesPerCycle(const Hardware& h, double footprint, int64 threads) {
  const auto count = static_cast<double>(threads);
  // Between kernels, some of what a thread needs was left in another core's cache.
  const double own = threads == 1 ? 1 : 0.5;
  const auto mixed = [&](double rate) { return 1 / (own / rate + (1 - own) / h.l3_bytes_per_cycle); };
  if (footprint <= static_cast<double>(h.l1_bytes) * count) return mixed(4 * h.l2_bytes_per_cycle);
  if (footprint <= static_cast<double>(h.l2_bytes) * count) return mixed(h.l2_bytes_per_cycle);
  // The last cache is shared with other work, and does not replace strictly the oldest lines. So it starts to miss at
  // half its size, and still hits up to twice.
  const double load = footprint / std::max(static_cast<double>(h.l3_bytes * CeilDiv(threads, h.cores_per_l3)), 1.0);
  const double missed = std::clamp((load - 0.5) / 1.5, 0.0, 1.0);
  const double from_memory = std::min(h.memory_bytes_per_cycle, h.memory_gigabytes_per_second / h.gigahertz / count);
  return 1 / (missed / from_memory + (1 - missed) / h.l3_bytes_per_cycle);
}

double FlopsAt(const Target& target, PrimitiveType type, bool allows_tf32, double teraflops) {
  const Hardware& h = target.hardware;
  const double bytes = type == F64 || type == S64 || type == U64 ? 8
                       : type == F32                             ? 4
                       : type == S8 || type == U8                ? 1
                                                                 : 2;
  if (!target.MultipliesMatrices(type, allows_tf32))
    return 2 * kWarpSize * h.multiplies_per_cycle / (bytes == 8 ? 2 : 1);
  // An instruction takes the same number of bytes in every type.
  return std::max(teraflops * 1e3 / h.gigahertz / static_cast<double>(h.cores) * 2 / bytes, 1.0);
}

}  // namespace

double FlopsPerCycle(const Target& target, PrimitiveType type, bool allows_tf32) {
  return FlopsAt(target, type, allows_tf32, target.hardware.warp_matrix_teraflops);
}

double LibraryFlopsPerCycle(const Target& target, PrimitiveType type, bool allows_tf32) {
  return FlopsAt(target, type, allows_tf32, target.hardware.matrix_teraflops);
}

double Seconds(const Hardware& hardware, const Work& work, int64 threads, int64 tasks) {
  tasks = std::max<int64>(tasks, 1);
  const int64 busy = std::min(threads, tasks);
  double waiting = 0;
  for (const Traffic& traffic : work.traffic)
    waiting += traffic.bytes / BytesPerCycle(hardware, traffic.footprint, busy);
  // Prefetching hides most of the shorter behind the longer.
  constexpr double kExposed = 0.3;
  const double cycles = std::max(work.cycles, waiting) + kExposed * std::min(work.cycles, waiting);
  const double hertz = hardware.gigahertz * 1e9;
  if (threads == 1) return cycles / hertz;
  const auto rounds = static_cast<double>(CeilDiv(tasks, threads));
  return rounds * (cycles / static_cast<double>(tasks) + (hardware.is_gpu() ? 0 : kTaskCycles)) / hertz +
         hardware.fork_seconds + hardware.fork_seconds_per_thread * static_cast<double>(threads);
}

}  // namespace ingot::target
