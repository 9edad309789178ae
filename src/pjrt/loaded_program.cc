#include "pjrt/loaded_program.h"

#include <unistd.h>

#include <csignal>
#include <utility>

#include "backends/builtin.h"
#include "base/error.h"
#include "formats/program.h"
#include "ir/rewrite.h"
#include "runtime/buffer.h"
#include "runtime/host.h"

namespace ingot::pjrt {
namespace {

std::atomic<FeedHandler> feed_handler = nullptr;

// Python's own handler only notes a SIGINT for later. While this lives, the signal also cancels the run.
class InterruptWatch {
 public:
  explicit InterruptWatch(bool wanted) {
    // Python raises KeyboardInterrupt on the main thread only. A run inside a callback uses the outer one's watch.
    static thread_local const bool is_main = gettid() == getpid();
    on_main_ = is_main;
    if (!wanted || !is_main || watching) return;
    sigaction(SIGINT, nullptr, &previous);
    if (previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN || (previous.sa_flags & SA_SIGINFO) != 0)
      return;
    struct sigaction action = previous;
    action.sa_handler = [](int number) {
      interrupted = 1;
      previous.sa_handler(number);
    };
    sigaction(SIGINT, &action, nullptr);
    watching = installed_ = true;
  }
  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;
  ~InterruptWatch() {
    if (!installed_) return;
    sigaction(SIGINT, &previous, nullptr);
    watching = false;
    interrupted = 0;
  }

  const std::atomic<int32>* flag() const { return on_main_ ? &interrupted : nullptr; }

 private:
  static inline std::atomic<int32> interrupted = 0;
  static inline struct sigaction previous = {};
  static inline bool watching = false;
  bool on_main_ = false;
  bool installed_ = false;
};

class PythonHost : public runtime::DefaultHost {
 public:
  explicit PythonHost(const std::atomic<int32>* cancel) : DefaultHost(nullptr, nullptr, cancel) {}

  void Call(const ir::HostCallSite& site, const void* const* operands, void* const* results) override {
    const FeedHandler handler = feed_handler;
    const bool is_infeed = site.kind == ir::HostCallKind::kInfeed;
    if (handler == nullptr || (!is_infeed && site.kind != ir::HostCallKind::kOutfeed)) {
      DefaultHost::Call(site, operands, results);
    } else if (const char* error = handler(site.config.c_str(), is_infeed ? 1 : 0,
                                           is_infeed ? results : const_cast<void* const*>(operands))) {
      Fail("{}", error);
    }
  }
};

ir::GraphPtr Read(std::string_view source, const std::string& file_name, const std::string& entry) {
  backends::RegisterBuiltins();
  const ir::GraphPtr graph = formats::ReadProgram(source, file_name, entry);
  std::vector<Shape> row_major;
  for (ir::Value parameter : graph->parameters()) row_major.push_back(parameter->shape);
  return runtime::WithArgumentLayouts(graph, row_major);
}

}  // namespace

void SetFeedHandler(FeedHandler handler) { feed_handler = handler; }

LoadedProgram::LoadedProgram(std::string_view source, const std::string& file_name, const std::string& entry)
    : code_(Read(source, file_name, entry), Options::FromEnvironment()),
      has_loops_(ir::AnyNode(code_.graph(), [](const ir::Node& node) { return node.op == ir::Op::kWhile; })) {}

void LoadedProgram::Run(std::vector<const void*> inputs, std::vector<void*> outputs) const {
  static std::atomic<uint64> next_seed = 0;
  const runtime::RngState before = {code_.uses_rng() ? next_seed++ : 0, 0};
  runtime::RngState after;
  inputs.push_back(before.data());
  outputs.push_back(after.data());

  // A thread keeps its largest scratch, which saves faulting it in again. A run takes it, as a callback may run more.
  static thread_local std::unique_ptr<runtime::Buffer> kept;
  std::unique_ptr<runtime::Buffer> scratch = std::exchange(kept, nullptr);
  if (const int64 bytes = code_.program().scratch_bytes(); !scratch || scratch->size() < bytes) {
    scratch.reset();
    scratch = std::make_unique<runtime::Buffer>(bytes, "the program's scratch");
  }
  const InterruptWatch watch(has_loops_);
  PythonHost host(watch.flag());
  code_.program().Run(inputs.data(), outputs.data(), scratch->data(), &host);
  kept = std::move(scratch);
}

}  // namespace ingot::pjrt
