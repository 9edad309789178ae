// All of a GPU back end but its device API and its source language.
#pragma once

#include "backends/gpu/device.h"

namespace ingot::gpu {

class Backend : public driver::Generator {
 public:
  const runtime::Memory& memory() const final { return device(); }
  std::unique_ptr<driver::Program> Compile(const ir::GraphPtr& graph, const Options& options) const final;
  // What is saved is the text for the driver, which takes most of the time to make.
  std::unique_ptr<driver::Program> CompileAndSave(const ir::GraphPtr& graph, const Options& options,
                                                  std::string& saved) const final;
  std::unique_ptr<driver::Program> Restore(const ir::GraphPtr& graph, const Options& options,
                                           std::string_view saved) const final;
  driver::Needs NeedsOf(const driver::Choices& choices) const final;

 protected:
  // Throws, saying why, if there is none.
  virtual const Device& device() const = 0;
  // For when there is no device.
  virtual target::Target TypicalTarget() const = 0;
  // For the stages after the kernel IR.
  virtual std::string Source(const Module& module, driver::Listing listing) const = 0;

 private:
  target::Target TargetFor(const Options& options) const final;
  // `saved` is used if it was made of the same kernels, and otherwise made anew.
  std::unique_ptr<driver::Program> LoadSaved(const driver::ChoicesPtr& choices, const Options& options,
                                             runtime::PhaseTimer& timer, std::string& saved) const;
  std::unique_ptr<driver::Program> Load(const driver::ChoicesPtr& choices, const Options& options,
                                        runtime::PhaseTimer& timer) const final;
  std::string CodeText(const driver::Choices& choices, const Options& options, driver::Listing listing) const final;
};

}  // namespace ingot::gpu
