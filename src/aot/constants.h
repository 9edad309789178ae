// Work on a program's large constants that is done once, when it is compiled. No constant comes to be stored twice.
#pragma once

#include <functional>
#include <unordered_map>

#include "base/options.h"
#include "ir/builder.h"
#include "kernel/ir.h"

namespace ingot::aot {

// Up to this many elements a constant is left to the optimizer, and a copy of it does not matter.
inline constexpr int64 kSmallElements = 4096;

// An object's entries.
using Graphs = std::vector<ir::GraphPtr>;

// Gives equal large constants one literal, packs those of 4 bits two to a byte, and puts them behind barriers. The
// optimizer would fold them slowly, and keep a copy for each use.
Graphs ShieldConstants(Graphs graphs);

// These take graphs as passes::Optimize leaves them. The first replaces what depends only on constants with its value,
// unless that is larger, and moves constants into the loops that read them.
Graphs FoldConstants(Graphs graphs, const Options& options);
// The second stores constants in the panels that their contractions would otherwise copy them into at each run.
Graphs PrepackConstants(Graphs graphs, const target::Target& target, const Options& options);

// Computes arrays from constants with the JIT, in one program. The sources live until it ends, so a large model takes
// several in turn.
class Precomputation {
 public:
  Precomputation(const Graphs& graphs, const Options& options);

  ir::Builder& builder() { return builder_; }
  // A Constant node of any graph, as a value of this one.
  ir::Value Import(const ir::Node& constant);
  // `key` is the node of the other graph that the value is for.
  void Want(ir::Value key, ir::Value value);
  bool is_full() const { return room_ <= 0; }
  std::unordered_map<ir::Value, ir::ConstantValue> Run();

 private:
  const Options& options_;
  ir::Builder builder_;
  int64 room_ = 0;  // for more results, in bytes
  std::vector<const void*> arguments_;
  std::vector<std::pair<ir::Value, ir::Value>> wanted_;
};

// Visits the graphs, and the regions of their loops and conditionals at any depth, each once.
void ForEachFlowGraph(const Graphs& entries, const std::function<void(const ir::Graph&)>& visit);

}  // namespace ingot::aot
