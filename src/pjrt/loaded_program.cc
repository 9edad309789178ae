#include "pjrt/loaded_program.h"

#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "driver/prepare.h"
#include "formats/host_calls.h"
#include "ir/rewrite.h"
#include "pjrt/python.h"
#include "pjrt/seeds.h"
#include "runtime/host.h"

namespace ingot::pjrt {
namespace {

bool IsPythonCall(const ir::HostCallSite& site) {
  return site.kind == ir::HostCallKind::kCustomCall && site.name == formats::kPythonCall;
}

bool IsForeignCall(const ir::HostCallSite& site) {
  return site.kind == ir::HostCallKind::kCustomCall && !IsPythonCall(site) && !DoesNothing(site);
}

const ForeignCall* Serving(const std::deque<ForeignCall>& calls, const ir::HostCallSite& site) {
  const auto found = std::ranges::find_if(calls, [&](const ForeignCall& call) { return call.Serves(site); });
  return found != calls.end() ? &*found : nullptr;
}

class PythonHost : public runtime::DefaultHost {
 public:
  PythonHost(const LoadedProgram::Context& context, const std::deque<ForeignCall>& foreign_calls)
      : DefaultHost(nullptr, nullptr, context.cancel), context_(context), foreign_calls_(foreign_calls) {}

  void Call(const ir::HostCallSite& site, const void* const* operands, void* const* results) override {
    const PythonHooks* python = python_hooks;
    if (context_.exchange != nullptr && runtime::Exchange::Serves(site)) {
      context_.exchange->Call(context_.device, site, operands, results);
    } else if (python != nullptr && IsPythonCall(site)) {
      Dims dims;
      for (const Shape& shape : site.operand_shapes) dims = Joined(std::move(dims), shape.dimensions());
      const std::vector<const void*> aliased = runtime::InResultsMemory(site, operands, results);
      if (const char* error =
              python->call(site.config.c_str(), aliased.empty() ? operands : aliased.data(), dims.data(), results))
        Fail("{}", error);
    } else if (const ForeignCall* call = Serving(foreign_calls_, site)) {
      static std::atomic<int64> runs = 0;
      if (int64 none = 0; run_ == 0) run_.compare_exchange_strong(none, ++runs);
      call->Call(site, operands, results, run_, context_.device);
    } else {
      DefaultHost::Call(site, operands, results);
    }
  }

  const ir::OpenMp* openmp() const override { return context_.openmp; }

 private:
  const LoadedProgram::Context& context_;
  const std::deque<ForeignCall>& foreign_calls_;
  std::atomic<int64> run_ = 0;  // numbered when a handler might ask
};

void Hold(const std::set<std::string>& python_calls, int change) {
  for (const std::string& config : python_calls) {
    if (const PythonHooks* python = python_hooks; python != nullptr && !python_is_exiting)
      python->hold(config.c_str(), change);
  }
}

}  // namespace

LoadedProgram::LoadedProgram(ir::GraphPtr graph, const Options& options)
    : options_(options),
      code_(std::move(graph), options),
      has_loops_(ir::AnyNode(code_.graph(), [](const ir::Node& node) { return node.op == ir::Op::kWhile; })) {
  ir::AnyNode(code_.graph(), [&](const ir::Node& node) {
    if (node.op != ir::Op::kHostCall) return false;
    const ir::HostCallSite& site = node.Get<ir::HostCallSpec>().site;
    if (IsPythonCall(site)) python_calls_.insert(site.config);
    if (IsForeignCall(site) && site.config.starts_with('{') && Serving(foreign_calls_, site) == nullptr) {
      const Status status = Guard([&] { foreign_calls_.emplace_back(site); });
      if (!status.ok()) throw Error(status.code(), fmt::format("{}: {}", node.location.ToString(), status.message()));
    }
    return false;
  });
  Hold(python_calls_, 1);
}

LoadedProgram::~LoadedProgram() { Hold(python_calls_, -1); }

uint64 LoadedProgram::SeedForRun() const { return code_.uses_rng() ? NextSeed() : 0; }

void LoadedProgram::Run(std::vector<const void*> inputs, std::vector<void*> outputs, const Context& context) const {
  const runtime::Memory& memory = code_.memory();
  runtime::Allocation before;
  runtime::Allocation after;
  if (code_.uses_rng()) {
    const driver::RngState state = {context.seed, 0};
    for (runtime::Allocation* buffer : {&before, &after})
      *buffer = runtime::Allocation(sizeof state, "the random state", memory);
    before.Write(state.data());
    inputs.push_back(before.data());
    outputs.push_back(after.data());
  }

  const runtime::Allocation scratch(std::max<int64>(code_.program().scratch_bytes(), 1), "the program's scratch",
                                    memory);
  PythonHost host(context, foreign_calls_);
  code_.program().Run(inputs.data(), outputs.data(), scratch.data(), &host);
}

Options OptionsWith(int threads, bool fast_math) {
  if (threads < 0 || threads > kMaxThreads) Fail("the number of threads is {}, expected 0 to {}", threads, kMaxThreads);
  Options options = Options::FromEnvironment();
  if (threads > 0) options.threads = threads;
  options.fast_math = fast_math;
  return options;
}

ir::GraphPtr WithRowMajorParameters(const ir::GraphPtr& graph) {
  std::vector<Shape> row_major;
  for (ir::Value parameter : graph->parameters()) row_major.push_back(parameter->shape);
  return driver::WithArgumentLayouts(graph, row_major);
}

}  // namespace ingot::pjrt
