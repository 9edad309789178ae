// What the Python package's Program runs: code for its shapes, or for any within bounds.
#pragma once

#include "base/background.h"
#include "passes/bounded.h"
#include "pjrt/loaded_program.h"

namespace ingot::pjrt {

// One compilation for many sizes.
struct Family {
  // Throws if there can be none. See passes::BoundedGraph.
  Family(const ir::GraphPtr& bound, const ir::GraphPtr& probe, const Options& options);

  const passes::BoundedGraph graph;
  std::unique_ptr<const LoadedProgram> program;
  BackgroundJob::Clock::duration compile_time;
};

// It must be owned by a shared_ptr.
class Callable : public BackgroundJob {
 public:
  Callable(ir::GraphPtr graph, const Options& options);
  // It gets code of its own in the background if it is run often.
  Callable(ir::GraphPtr graph, std::shared_ptr<const Family> family, passes::BoundedGraph::Binding binding);

  const ir::Graph& graph() const { return *graph_; }
  // Null while it has none.
  const LoadedProgram* own() const { return own_.load(std::memory_order_acquire); }

  // On arrays in the back end's memory, or else in the host's, which are copied if that is another.
  void Run(std::vector<const void*> inputs, const std::vector<void*>& outputs, bool are_on_device,
           const ir::OpenMp* openmp);

 private:
  void RunPadded(std::vector<const void*> inputs, const std::vector<void*>& outputs, const ir::OpenMp* openmp) const;
  void Compile(const Options& options);
  bool Step() override;

  const ir::GraphPtr graph_;
  std::unique_ptr<const LoadedProgram> program_;
  std::atomic<const LoadedProgram*> own_ = nullptr;

  const std::shared_ptr<const Family> family_;
  const passes::BoundedGraph::Binding binding_ = {};
  std::atomic<int64> runs_ = 0;
  std::atomic<Clock::rep> spent_ = 0;
  std::atomic<bool> has_tried_ = false;
};

// What the C functions hand out.
using CallableHandle = std::shared_ptr<Callable>;
using FamilyHandle = std::shared_ptr<const Family>;

}  // namespace ingot::pjrt
