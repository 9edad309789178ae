// What an object file and its header agree on.
#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"

namespace ingot::aot {

struct Array {
  Shape shape;
  std::string name = {};  // as the program has it
};

// A function that the application supplies.
struct Import {
  std::string symbol;
  ir::HostCallSite site;
  std::vector<Shape> operands;
  std::vector<Shape> results;
};

struct Interface {
  std::string name;  // an identifier, with which every symbol starts
  std::string machine;
  std::vector<Array> arguments;
  std::vector<Array> results;
  std::vector<Import> imports;
  std::vector<size_t> import_of_site;
  int max_threads = 1;
  int64 scratch_bytes = 0;

  std::string run_symbol() const { return name + "_run"; }
  std::string supported_symbol() const { return name + "_supported"; }
  // Gives the next of the program's host calls a function, which calls of the same kind, name and shapes share.
  void AddSite(const ir::HostCallSite& site);
};

// What the entry returns when it needs scratch and is given none.
inline constexpr int32 kNoScratchStatus = -1;

// The text's ASCII letters and digits, with one underscore for each run of other characters between them.
std::string Identifier(std::string_view text);

}  // namespace ingot::aot
