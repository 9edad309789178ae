#include "pjrt/loaded_program.h"

#include <utility>

#include "base/error.h"
#include "formats/host_calls.h"
#include "ir/rewrite.h"
#include "runtime/host.h"
#include "runtime/prepare.h"

namespace ingot::pjrt {
namespace {

std::atomic<PythonHandler> python_handler = nullptr;

bool IsPythonCall(const ir::HostCallSite& site) {
  return site.kind == ir::HostCallKind::kCustomCall && site.name == formats::kPythonCall;
}

class PythonHost : public runtime::DefaultHost {
 public:
  explicit PythonHost(const LoadedProgram::Context& context)
      : DefaultHost(nullptr, nullptr, context.cancel), context_(context) {}

  void Call(const ir::HostCallSite& site, const void* const* operands, void* const* results) override {
    const PythonHandler handler = python_handler;
    if (context_.exchange != nullptr && runtime::Exchange::Serves(site)) {
      context_.exchange->Call(context_.device, site, operands, results);
    } else if (handler == nullptr || !IsPythonCall(site)) {
      DefaultHost::Call(site, operands, results);
    } else if (const char* error = handler(site.config.c_str(), operands, results)) {
      Fail("{}", error);
    }
  }

 private:
  const LoadedProgram::Context& context_;
};

}  // namespace

void SetPythonHandler(PythonHandler handler) { python_handler = handler; }

LoadedProgram::LoadedProgram(ir::GraphPtr graph, const Options& options)
    : options_(options),
      code_(std::move(graph), options),
      has_loops_(ir::AnyNode(code_.graph(), [](const ir::Node& node) { return node.op == ir::Op::kWhile; })),
      calls_python_(ir::AnyNode(code_.graph(), [](const ir::Node& node) {
        return node.op == ir::Op::kHostCall && IsPythonCall(node.Get<ir::HostCallSpec>().site);
      })) {}

uint64 LoadedProgram::NextSeed() const {
  static std::atomic<uint64> next = 0;
  return code_.uses_rng() ? next++ : 0;
}

void LoadedProgram::Run(std::vector<const void*> inputs, std::vector<void*> outputs, const Context& context) const {
  const runtime::Memory& memory = code_.memory();
  runtime::Buffer before;
  runtime::Buffer after;
  if (code_.uses_rng()) {
    const runtime::RngState state = {context.seed, 0};
    for (runtime::Buffer* buffer : {&before, &after})
      *buffer = runtime::Buffer(sizeof state, "the random state", memory);
    before.Write(state.data());
    inputs.push_back(before.data());
    outputs.push_back(after.data());
  }

  // A thread keeps its largest scratch, which saves faulting it in again. A run takes it, as a callback may run more.
  static thread_local runtime::Buffer kept;
  runtime::Buffer scratch = std::exchange(kept, {});
  if (const int64 bytes = std::max<int64>(code_.program().scratch_bytes(), 1);
      scratch.size() < bytes || &scratch.memory() != &memory) {
    scratch = {};
    scratch = runtime::Buffer(bytes, "the program's scratch", memory);
  }
  PythonHost host(context);
  code_.program().Run(inputs.data(), outputs.data(), scratch.data(), &host);
  kept = std::move(scratch);
}

ir::GraphPtr WithRowMajorParameters(const ir::GraphPtr& graph) {
  std::vector<Shape> row_major;
  for (ir::Value parameter : graph->parameters()) row_major.push_back(parameter->shape);
  return runtime::WithArgumentLayouts(graph, row_major);
}

}  // namespace ingot::pjrt
