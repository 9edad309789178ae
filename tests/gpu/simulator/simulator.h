// Runs PTX on the host, a warp at a time, and reports what would be undefined on a GPU.
#pragma once

#include <array>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "program.h"
#include "regions.h"

namespace simulator {

// PTX that the simulator does not understand, or a kernel that breaks a rule.
struct Fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Counters {
  int64_t warp_instructions = 0;
  int64_t matrix_instructions = 0;  // mma
  int64_t sectors = 0;              // of 32 bytes of global memory, summed over instructions
  int64_t least_sectors = 0;        // had each instruction's bytes been adjacent
  int64_t bank_conflicts = 0;       // passes over shared memory beyond the first
};

// Its variables live in `memory` for as long as it does.
class Module {
 public:
  Module(std::string ptx, Memory& memory);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  // Null if there is none.
  const Kernel* Find(const std::string& name) const;

 private:
  std::string ptx_;
  Memory& memory_;
  Program program_;
};

struct Launch {
  std::array<uint32_t, 3> grid = {1, 1, 1};
  std::array<uint32_t, 3> block = {1, 1, 1};
  uint32_t dynamic_shared_bytes = 0;
  std::vector<std::byte> parameters;  // laid out as Kernel::parameters says
  bool checks_races = true;
};

// Groups run one after another, in order of their number.
Counters Run(const Kernel& kernel, const Launch& launch, Memory& memory);

}  // namespace simulator
