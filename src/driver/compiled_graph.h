// Compiles a graph for a back end, and runs it.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "driver/backend.h"

namespace ingot::driver {

// The hidden state of the Rng ops, a u64[2]: the seed and how much of its stream is used.
using RngState = std::array<uint64, 2>;

// A stage as text, for the back end that `options` names.
std::string Show(const ir::GraphPtr& graph, const Options& options, Listing listing);

// A graph, prepared and compiled for the back end that `options` names. Safe to run from several threads.
class CompiledGraph {
 public:
  // Writes every stage under Options::dump_folder, if there is one.
  CompiledGraph(ir::GraphPtr graph, const Options& options);
  // From what Backend::CompileAndSave saved of the prepared graph, with the same options.
  CompiledGraph(ir::GraphPtr graph, const Options& options, std::string_view saved);

  // Arguments may have any layout. Without a host, a runtime::DefaultHost serves. Without a state, the seed is 0.
  Literal Run(const std::vector<Literal>& arguments, ir::Host* host = nullptr, RngState* rng = nullptr) const;

  // Takes arrays as Program::Run does, but in the host's memory, and finds its own scratch. If the back end's memory is
  // another, they are copied there and back.
  void RunOnHostArrays(const void* const* arguments, void* const* results, ir::Host* host) const;

  // Takes and gives arrays in the back end's memory, and finds its own scratch and a place for the random state.
  std::vector<runtime::Allocation> RunOnDevice(std::vector<const void*> arguments, uint64 seed, ir::Host* host,
                                               decltype(&Program::Run) run = &Program::Run) const;

  // For callers that manage memory themselves: Program::Run takes the arrays of the parameters, in their layouts, and
  // those of the result. If uses_rng(), each list ends with one more pointer, to an RngState.
  const Program& program() const { return *program_; }
  const Memory& memory() const { return *memory_; }
  const std::vector<Shape>& parameter_shapes() const { return parameter_shapes_; }
  const Shape& result_shape() const { return graph_->root()->shape; }
  bool uses_rng() const { return uses_rng_; }
  const ir::Graph& graph() const { return *graph_; }

 private:
  ir::GraphPtr graph_;
  std::vector<Shape> parameter_shapes_;
  bool uses_rng_ = false;
  const Memory* memory_ = nullptr;
  std::unique_ptr<Program> program_;
};

}  // namespace ingot::driver
