#include "backends/interpreter/backend.h"

#include "base/error.h"
#include "formats/hlo_printer.h"
#include "interpreter/interpreter.h"
#include "runtime/host.h"

namespace ingot::interpreter {
namespace {

class InterpretedProgram : public driver::Program {
 public:
  explicit InterpretedProgram(ir::GraphPtr graph) : graph_(std::move(graph)) {}

  void Run(const void* const* arguments, void* const* results, void* /*scratch*/, ir::Host* host) const override {
    std::vector<Literal> values;
    for (ir::Value parameter : graph_->parameters()) {
      values.push_back(runtime::ReadArrays(parameter->shape, arguments));
      arguments += Leaves(values.back()).size();
    }
    runtime::WriteArrays(Evaluate(*graph_, values, host), results);
  }

  int64 scratch_bytes() const override { return 0; }

 private:
  ir::GraphPtr graph_;
};

class InterpreterBackend : public driver::Backend {
 public:
  std::vector<std::string> Devices() const override { return {"the reference interpreter, on one thread of the host"}; }

  std::unique_ptr<driver::Program> Compile(const ir::GraphPtr& graph, const Options& /*options*/) const override {
    return std::make_unique<InterpretedProgram>(graph);
  }

  std::string Show(const ir::GraphPtr& graph, const Options& /*options*/, driver::Listing listing) const override {
    if (listing != driver::Listing::kOptimized)
      Unsupported("the interpreter plans no memory and generates no code to show");
    return formats::PrintHlo(*graph);
  }
};

}  // namespace

const driver::Backend& GetBackend() {
  static const InterpreterBackend backend;
  return backend;
}

}  // namespace ingot::interpreter
