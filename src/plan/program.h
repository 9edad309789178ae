// A whole program as steps over buffers at fixed places.
#pragma once

#include <deque>
#include <string>

#include "plan/stage.h"
#include "target/target.h"

namespace ingot::plan {

enum class Space : std::uint8_t {
  kArena,
  kConstant,
  kArgument,
  kResult,
  kLocal,  // touched only by inlined steps, so that it can live in registers
};

struct Buffer {
  Space space = Space::kArena;
  int64 number = 0;  // of the argument or result
  int64 offset = 0;  // in the arena, among the constants, or in a result that is not written yet
  int64 bytes = 0;
  int64 first = 0;  // the times between which it is in use
  int64 last = 0;
  const Shape* in_vectors = nullptr;  // of a local array that is kept in vector registers
};

struct Step {
  enum class Kind : std::uint8_t {
    kKernel,       // buffers: one for each of the kernel's arrays
    kCopy,         // buffers: destination, source
    kWhile,        // buffers: the condition's result; blocks: condition, body
    kConditional,  // buffers: the selector; blocks: the branches
    kHostCall,     // buffers: operands, then results
  };

  Kind kind;
  int64 time;  // grows along the program written out in a line; only a copy may share another step's
  std::vector<int> buffers;
  ir::Value node = nullptr;
  const GraphPlan* graph = nullptr;
  const Kernel* kernel = nullptr;
  bool inlined = false;  // so small that a call would cost more than its work
  std::vector<std::vector<Step>> blocks = {};
  std::vector<int> states = {};  // of a loop: the buffer of each
  bool is_independent =
      false;                // whether a loop's steps may run at once, each with its own buffers apart from the states
  Reason reason = nullptr;  // for a copy
};

struct ProgramPlan {
  std::deque<GraphPlan> graphs;
  std::vector<Step> steps;
  std::vector<Buffer> buffers;
  std::vector<std::pair<int64, const Literal*>> constants;  // with their offsets
  std::vector<const Literal*> linked;                       // constants that are passed as the last arguments instead
  int64 argument_count = 0;
  int64 result_count = 0;
  int64 arena_bytes = 0;
  int64 constant_bytes = 0;
};

// The graph is as passes::Optimize leaves it. The constants of `before` keep their places. If it `links`, large ones
// stay where they are in this process.
ProgramPlan PlanProgram(const ir::GraphPtr& graph, const target::Target& target, const ProgramPlan* before = nullptr,
                        bool links = false);

// Those in loops and branches too.
void ForEachStep(const std::vector<Step>& steps, const std::function<void(const Step&)>& visit);

// The ops of a stage, such as "dot+add".
std::string Summary(const Stage& stage);
std::string ToString(const ProgramPlan& plan);

}  // namespace ingot::plan
