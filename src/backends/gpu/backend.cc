#include "backends/gpu/backend.h"

#include "backends/gpu/program.h"
#include "base/error.h"

namespace ingot::gpu {

target::Target Backend::TargetFor(const Options& options) const {
  target::Target target = TypicalTarget();
  static_cast<void>(Guard([&] { target = device().target(); }));
  target.hardware = driver::DescribedHardware(target.hardware, options);
  if (!target.hardware.is_gpu())
    Fail("the machine '{}' is no GPU, which the back end {} needs", options.machine, options.backend);
  target.fast_math = options.fast_math;
  return target;
}

std::unique_ptr<driver::Program> Backend::Compile(const ir::GraphPtr& graph, const Options& options) const {
  return Restore(graph, options, "");
}

std::unique_ptr<driver::Program> Backend::Restore(const ir::GraphPtr& graph, const Options& options,
                                                  std::string_view saved) const {
  std::string text(saved);
  return CompileAndSave(graph, options, text);
}

std::unique_ptr<driver::Program> Backend::CompileAndSave(const ir::GraphPtr& graph, const Options& options,
                                                         std::string& saved) const {
  device();
  target::Target target = TargetFor(options);
  const auto compile = [&] {
    runtime::PhaseTimer timer;
    return LoadSaved(driver::Choose(graph, target, 1, timer), options, timer, saved);
  };
  try {
    return compile();
  } catch (const Error& refusal) {
    if (!target.has_matrix_library || refusal.code() != StatusCode::kUnimplemented) throw;
  }
  // The library may lack an algorithm for some product.
  target.has_matrix_library = false;
  return compile();
}

std::unique_ptr<driver::Program> Backend::Load(const driver::ChoicesPtr& choices, const Options& options,
                                               runtime::PhaseTimer& timer) const {
  std::string unsaved;
  return LoadSaved(choices, options, timer, unsaved);
}

std::unique_ptr<driver::Program> Backend::LoadSaved(const driver::ChoicesPtr& choices, const Options& options,
                                                    runtime::PhaseTimer& timer, std::string& saved) const {
  timer.Begin("kernels");
  Module module = BuildModule(*choices, options.profile);
  if (options.profile) module.choices = choices;
  uint64 hash = 0;
  for (const kernel::Function& function : module.code.functions) hash = HashCombine(hash, Hash(function));
  const std::string head = fmt::format("// kernels {:016x}\n", hash);
  if (!saved.starts_with(head)) {
    timer.Begin("text");
    saved = head + device().Translate(module);
  }
  return LoadProgram(device(), std::move(module), saved, timer);
}

driver::Needs Backend::NeedsOf(const driver::Choices& choices) const {
  const Module module = BuildModule(choices, false);
  return {module.scratch_bytes, module.launches};
}

std::string Backend::CodeText(const driver::Choices& choices, const Options& /*options*/,
                              driver::Listing listing) const {
  const Module module = BuildModule(choices, false);
  return listing == driver::Listing::kKernels ? ToString(module.code) : Source(module, listing);
}

}  // namespace ingot::gpu
