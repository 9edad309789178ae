// Each fact is marked with its source: the maker's published figure, a measurement, or an assumption. What a machine
// leaves out is assumed to be Hardware's default.
#include "target/machines.h"

#include <unistd.h>

#include <algorithm>

#include "base/machine.h"

namespace ingot::target {
namespace {

// EPYC 7763. Published: AMD's product page and its optimization guide for family 19h.
Hardware Zen3() {
  return {.cpu = "znver3",
          .triple = "x86_64-linux-gnu",
          .cores = 64,                          // published
          .l1_bytes = 32 << 10,                 // published
          .l2_bytes = 512 << 10,                // published
          .l3_bytes = 32 << 20,                 // published
          .cores_per_l3 = 8,                    // published
          .gigahertz = 3,                       // assumed, between the published 2.45 and 3.5
          .multiplies_per_cycle = 2,            // published
          .l2_bytes_per_cycle = 32,             // published
          .memory_gigabytes_per_second = 160};  // assumed to be four fifths of the published 205
}

// EPYC 9005. Published: AMD's product pages and its optimization guide for Zen 5. Measured: on two cores of a virtual
// machine, by bench/fma_peak.cc, and by bench/estimates.py for what the cost model is fitted to.
Hardware Zen5() {
  return {.cpu = "znver5",
          .triple = "x86_64-linux-gnu",
          .cores = 128,                        // published, for the 9755
          .l1_bytes = 48 << 10,                // published
          .l2_bytes = 1 << 20,                 // published
          .l3_bytes = 32 << 20,                // published
          .cores_per_l3 = 8,                   // published
          .gigahertz = 3.4,                    // measured
          .multiplies_per_cycle = 2,           // published
          .instructions_per_cycle = 2.5,       // measured
          .l2_bytes_per_cycle = 48,            // measured
          .l3_bytes_per_cycle = 24,            // measured
          .memory_bytes_per_cycle = 8,         // measured
          .memory_gigabytes_per_second = 490,  // assumed to be four fifths of the published 614
          .fork_seconds = 1.5e-6};             // measured
}

// Xeon Platinum 8480+. Published: Intel's product page and its optimization reference manual.
Hardware SapphireRapids() {
  return {.cpu = "sapphirerapids",
          .triple = "x86_64-linux-gnu",
          .cores = 56,                          // published
          .l1_bytes = 48 << 10,                 // published
          .l2_bytes = 2 << 20,                  // published
          .l3_bytes = 105 << 20,                // published
          .cores_per_l3 = 56,                   // published
          .gigahertz = 2.8,                     // assumed, between the published 2.0 and 3.8
          .multiplies_per_cycle = 2,            // published
          .instructions_per_cycle = 1.7,        // assumed, from the two published ports for 512 bits
          .l3_bytes_per_cycle = 8,              // assumed
          .memory_bytes_per_cycle = 4,          // assumed
          .memory_gigabytes_per_second = 245};  // assumed to be four fifths of the published 307
}

// Published: AWS's Graviton guide, and Arm's optimization guide for the Neoverse V1.
Hardware Graviton3() {
  return {.cpu = "neoverse-v1",
          .triple = "aarch64-linux-gnu",
          .cores = 64,                          // published
          .l1_bytes = 64 << 10,                 // published
          .l2_bytes = 1 << 20,                  // published
          .l3_bytes = 32 << 20,                 // published
          .cores_per_l3 = 64,                   // published
          .gigahertz = 2.6,                     // published
          .multiplies_per_cycle = 4,            // published, for NEON
          .instructions_per_cycle = 3,          // assumed, from the four published pipes
          .memory_bytes_per_cycle = 10,         // assumed
          .memory_gigabytes_per_second = 245};  // assumed to be four fifths of the published 307
}

// The SXM card. Published: NVIDIA's data sheet and Hopper white paper. A vector is a warp, and there is no third cache.
Hardware H100() {
  return {.cpu = "sm_90",
          .triple = "nvptx64-nvidia-cuda",
          .cores = 132,                         // published
          .l1_bytes = 256 << 10,                // published
          .l2_bytes = 256 << 10,                // the same, since the shared cache counts as the last
          .l3_bytes = 50 << 20,                 // published, as its L2
          .cores_per_l3 = 132,                  // published
          .gigahertz = 1.7,                     // assumed, below the published 1.98
          .multiplies_per_cycle = 4,            // published
          .instructions_per_cycle = 3,          // assumed, from the four published schedulers
          .l2_bytes_per_cycle = 128,            // published
          .l3_bytes_per_cycle = 24,             // assumed
          .memory_bytes_per_cycle = 24,         // assumed
          .memory_gigabytes_per_second = 2700,  // assumed to be four fifths of the published 3,350
          .launch_seconds = 2e-6,               // assumed
          .fork_seconds = 0,                    // a launch starts all threads
          .fork_seconds_per_thread = 0,
          .matrix_teraflops = 650,        // assumed to be two thirds of the published 989
          .warp_matrix_teraflops = 490};  // assumed to be half of it
}

constexpr std::pair<std::string_view, Hardware (*)()> kMachines[] = {
    {"zen3", Zen3}, {"zen5", Zen5}, {"sapphire-rapids", SapphireRapids}, {"graviton3", Graviton3}, {"h100", H100}};

}  // namespace

std::vector<std::string> MachineNames() {
  std::vector<std::string> names;
  for (const auto& [name, describe] : kMachines) names.emplace_back(name);
  return names;
}

std::optional<Hardware> FindMachine(std::string_view name) {
  for (const auto& [known, describe] : kMachines) {
    Hardware hardware = describe();
    if (name == known || name == hardware.cpu) return hardware;
  }
  return std::nullopt;
}

Target ReferenceOf(Target target) {
  // Servers with AVX-512 have 1 MiB or more, and most others 512 KiB or more.
  target.hardware =
      target.has_groups() ? H100() : Hardware{.l2_bytes = target.vector_bytes == 64 ? 1 << 20 : 512 << 10};
  return target;
}

Hardware TypicalHardware(const std::string& cpu, int vector_bytes) {
  Hardware hardware = FindMachine(cpu).value_or(ReferenceOf({.vector_bytes = vector_bytes}).hardware);
  hardware.cpu = cpu;
  hardware.triple.clear();
  return hardware;
}

Hardware HostHardware(const std::string& cpu, int vector_bytes) {
  Hardware hardware = TypicalHardware(cpu, vector_bytes);
  hardware.cores = DefaultThreadCount();
#ifdef _SC_LEVEL1_DCACHE_SIZE
  if (const int64 bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE); bytes > 0) hardware.l1_bytes = bytes;
  if (const int64 bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0) hardware.l2_bytes = bytes;
#endif
  return hardware;
}

}  // namespace ingot::target
