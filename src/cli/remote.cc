#include "cli/remote.h"

#include <unistd.h>

#include "base/installation.h"
#include "client/state.h"
#include "ir/rewrite.h"

namespace ingot::cli {
namespace {

// As a check or a benchmark in this process has it.
constexpr RunOptions kFirstSeed = {.seed = 0};

template <class T>
T Checked(StatusOr<T> result) {
  if (!result.ok()) throw Error(result.status().code(), result.status().message());
  return result.ConsumeValueOrDie();
}

}  // namespace

std::unique_ptr<Client> Connect(const Request& request) {
  if (request.remote.empty()) return nullptr;
  if (request.verify || request.options.profile || !request.options.cpu.empty() || !request.options.machine.empty())
    Unsupported("--verify, --profile, --trace, --cpu and --machine need the program to run here, and not at {}",
                request.remote);
  return Checked(Client::Create({.backend = request.names_backend ? request.options.backend : "",
                                 .fast_math = request.options.fast_math,
                                 .remote = request.remote}));
}

RemoteRun::RemoteRun(Client& client, const ir::GraphPtr& graph, const std::vector<Literal>& arguments)
    : client_(client), computation_(internal::MakeComputation({graph})) {
  const auto feeds = [](const ir::Node& node) {
    if (node.op != ir::Op::kHostCall) return false;
    const ir::HostCallKind kind = node.Get<ir::HostCallSpec>().site.kind;
    return kind == ir::HostCallKind::kInfeed || kind == ir::HostCallKind::kOutfeed;
  };
  if (ir::AnyNode(*graph, feeds)) Unsupported("the program has an infeed or an outfeed, but nothing serves it here");
  for (const Literal& argument : arguments)
    arguments_.push_back(data_.emplace_back(Checked(client.TransferToServer(argument))).get());
}

void RemoteRun::LeaveResultThere() const { Checked(client_.Execute(*computation_, arguments_, kFirstSeed)); }

Literal RemoteRun::Result(uint64 seed) const {
  return std::move(*Checked(client_.ExecuteAndTransfer(*computation_, arguments_, {.seed = seed})));
}

void BecomeServer(int count, char** words) {
  std::string path = FindInstalled("ingot-serve");
  if (path.empty())
    Unsupported("serving needs the program ingot-serve beside this one, which `make` builds where gRPC is installed");
  std::vector<char*> arguments(words + 1, words + count + 1);  // with the null at their end
  arguments[0] = path.data();
  execv(path.c_str(), arguments.data());
  Fail("{}: cannot run it: {}", path, std::generic_category().message(errno));
}

}  // namespace ingot::cli
