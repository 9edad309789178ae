// A compiled program before it is loaded: what the disk cache keeps.
#pragma once

#include "backends/cpu/jit/source.h"
#include "driver/generator.h"

namespace ingot::cpu {

struct Image {
  std::vector<Source> sources;
  double seconds = 0;  // predicted for a run
  std::string constants;
  int64 scratch_bytes = 0;
  int64 planned_bytes = 0;  // with the arguments, results and constants
  int threads = 1;          // that its kernels use
  std::vector<ir::HostCallSite> host_calls;
  std::vector<runtime::KernelReport> reports;
  driver::ChoicesPtr choices;  // when profiling
  // What follows the arguments, and what holds that and the weights that other programs may share.
  std::vector<const void*> linked;
  int64 argument_count = 0;
  std::pair<ir::GraphPtr, driver::Weights> owners;
};

codegen::Machine MachineOf(const Options& options);
// For code that runs here, and works on the weights of a program that has these options.
Options OptionsForWeights(Options options);

Image BuildImage(const driver::ChoicesPtr& choices, const Options& options, runtime::PhaseTimer& timer);

// Host calls are saved as references into the graph that was compiled.
std::string Save(const Image& image, const ir::Graph& graph);
Image Restore(std::string_view saved, const ir::Graph& graph);

}  // namespace ingot::cpu
