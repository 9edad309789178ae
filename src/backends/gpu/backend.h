// All of a GPU back end but its device API and its source language.
#pragma once

#include "backends/gpu/device.h"

namespace ingot::gpu {

class Backend : public runtime::Backend {
 public:
  const runtime::Memory& memory() const final { return device(); }
  std::unique_ptr<runtime::Program> Compile(const ir::GraphPtr& graph, const Options& options) const final;
  // These two need no device, and use no library.
  runtime::PlanPtr Plan(const ir::GraphPtr& graph, const Options& options) const final;
  std::string Show(const ir::GraphPtr& graph, const Options& options, runtime::Stage stage) const final;

 protected:
  // Throws, saying why, if there is none.
  virtual const Device& device() const = 0;
  virtual kernel::Target TypicalTarget() const = 0;
  // For the stages after the kernel IR.
  virtual std::string Source(const Module& module, runtime::Stage stage) const = 0;
};

}  // namespace ingot::gpu
