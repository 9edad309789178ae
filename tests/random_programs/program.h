// A random program with its inputs and settings.
#pragma once

#include <functional>
#include <vector>

#include "base/options.h"
#include "ir/graph.h"

namespace ingot::testing {

struct Program {
  ir::GraphPtr graph;  // its root is a Tuple op, and its inexact nodes are as support/oracle.h requires
  std::vector<Literal> arguments;
  Options options;
  int other_threads = 0;  // if not 0, this many threads must give the same bits, on the next machine
  int machine = 0;        // see MachinePath
  bool guard_ends = true;
};

// Of one of the descriptions in tests/data/machines, or empty for this machine. Any number will do.
std::string MachinePath(int number);

enum class Focus : std::uint8_t { kNone, kNarrowProducts };

Program GenerateProgram(uint64 seed, Focus focus);

// A smaller program that still fails. What remains of the graph sees the values that it saw before.
Program Shrink(Program program, const std::function<bool(const Program&)>& fails);

}  // namespace ingot::testing
