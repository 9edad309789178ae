// A program for a GPU: its functions, the straight runs of work that the device does, and the control flow between
// them, which the host does.
#pragma once

#include <optional>

#include "driver/generator.h"
#include "ir/counted_loop.h"
#include "kernel/ir.h"

namespace ingot::gpu {

// A run's allocations are the scratch, the constants, the cancel flag, the arguments and then the results.
enum MemoryBase : std::uint8_t { kScratch, kConstants, kCancelFlag, kFirstArgument };

struct Place {
  int64 allocation;
  int64 offset;  // a multiple of 8, apart from a product's
};

struct Work {
  enum class Kind : std::uint8_t {
    kLaunch,   // places: the function's pointers
    kCopy,     // places: destination, source
    kProduct,  // places: a, b, the result, and any addend
  };

  Kind kind;
  std::vector<Place> places;
  int64 number = 0;   // of the function or the matrix product
  int64 size = 0;     // groups to launch, or bytes to copy
  Dims numbers = {};  // the function's other arguments
};

struct Batch {
  std::vector<Work> work;
  int64 report = -1;   // when profiling, the kernel that it is
  bool polls = false;  // whether a kernel looks at the cancel flag
};

struct Command {
  enum class Kind : std::uint8_t {
    kBatch,
    kRepeat,  // blocks: the body
    kWhile,   // places: the condition's result, then the counter and its bound if it has them; blocks: condition, body
    kConditional,  // places: the selector; blocks: the branches
    kHostCall,     // places: operands, then results
  };

  Kind kind;
  int64 number = 0;  // of the batch, or of steps
  std::vector<Place> places = {};
  std::vector<std::vector<Command>> blocks = {};
  ir::Value node = nullptr;
  std::optional<ir::CountedLoop> loop = {};
};

struct Module {
  target::Target target;
  ir::GraphPtr graph;  // optimized; the commands point into it
  kernel::Module code;
  std::vector<schedule::LibraryProduct> products;
  std::vector<Batch> batches;
  std::vector<Command> commands;
  std::string constants;
  int64 argument_count = 0;
  int64 result_count = 0;
  int64 scratch_bytes = 0;
  std::vector<runtime::KernelReport> reports;
  int64 launches = 0;          // in one run
  driver::ChoicesPtr choices;  // when profiling
};

Module BuildModule(const driver::Choices& choices, bool profile);

}  // namespace ingot::gpu
