// Runs a few lines of PTX as a kernel, after ptxas has accepted them.
#pragma once

#include <gmock/gmock.h>

#include <cstdint>
#include <string>
#include <vector>

#include "../simulator.h"

namespace simulator {

// The lines may use %a to %h, %x to %z of 64 bits, %i and %j of 16, and the predicates %p and %q. They are given:
//   %t, %group      the thread's number and the group's
//   %data, %mine    the address of `words` in global memory, and that of word %t
//   %cells, %own    the address of 4,096 bytes of shared memory, and that of word %t
//   dynamic, table  dynamic shared memory, and the constant words 10, 20 and 30
struct Trial {
  // Returns the fault's message, or nothing.
  std::string Run(const std::string& lines);

  uint32_t threads = 32;
  uint32_t groups = 1;
  uint32_t dynamic_shared_bytes = 0;
  bool checks_races = true;
  std::vector<uint32_t> words = std::vector<uint32_t>(1024);
  Counters counters;
};

// What each of 32 threads leaves in %a.
std::vector<uint32_t> LanesAfter(const std::string& lines);

}  // namespace simulator
