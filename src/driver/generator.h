// The one road from a graph to loaded code, for the back ends that generate it.
#pragma once

#include "driver/weights/precomputation.h"
#include "schedule/schedule.h"

namespace ingot::driver {

// All that is decided about a program before any code is written.
struct Choices {
  target::Target target;
  ir::GraphPtr graph;  // optimized
  plan::ProgramPlan plan;
  schedule::Schedule schedule;
  Weights shared;  // which other programs can find while this one holds them
};

// A pure function of its arguments. The graph is a prepared one.
ChoicesPtr Choose(ir::GraphPtr graph, const target::Target& target, int threads, runtime::PhaseTimer& timer);

// For programs that share their constants, all of which the last one's plan lists. With a precomputation, their weights
// are folded and packed.
std::vector<ChoicesPtr> ChooseTogether(Graphs graphs, const target::Target& target, int threads,
                                       runtime::PhaseTimer& timer, Precomputation* precomputation);

// Whether its constants are large enough to be a model's weights.
bool HasWeights(const ir::Graph& graph);

// What only writing a program's kernels tells.
struct Needs {
  int64 scratch_bytes;
  int64 launches;  // in one run
};

class Generator : public Backend {
 public:
  // Throws unless the back end that `options` names is one.
  static const Generator& Of(const Options& options);

  std::unique_ptr<Program> Compile(const ir::GraphPtr& graph, const Options& options) const override;
  // These need no device.
  std::string Show(const ir::GraphPtr& graph, const Options& options, Listing listing) const final;
  ChoicesPtr Choose(const ir::GraphPtr& graph, const Options& options) const;
  virtual Needs NeedsOf(const Choices& choices) const = 0;

 protected:
  virtual target::Target TargetFor(const Options& options) const = 0;
  // The options to fold and pack weights with, if this back end can read them in the host's memory.
  virtual std::optional<Options> OptionsForWeights(const Options& /*options*/) const { return {}; }
  virtual std::unique_ptr<Program> Load(const ChoicesPtr& choices, const Options& options,
                                        runtime::PhaseTimer& timer) const = 0;
  // For the stages from the kernel IR on.
  virtual std::string CodeText(const Choices& choices, const Options& options, Listing listing) const = 0;

 private:
  ChoicesPtr Choose(const ir::GraphPtr& graph, const Options& options, runtime::PhaseTimer& timer) const;
};

// `hardware`, changed as Options::machine says.
target::Hardware DescribedHardware(target::Hardware hardware, const Options& options);
// Options::threads, or else the cores.
int ThreadsFor(const target::Target& target, const Options& options);

}  // namespace ingot::driver
