// Serves the host calls that collectives become, for the devices of this process in one run of a program.
#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <set>

#include "ir/attributes.h"
#include "runtime/network.h"

namespace ingot::runtime {

// Each device calls from a thread of its own. Those of one process copy straight from each other's arrays.
class Exchange {
 public:
  struct Member {
    int id;  // the same in every process and program
    int process;
  };

  // `members` is by the program's number for the device. `network` may be null if they are all in one process. Waiting
  // for a device of this process ends once `cancel` is set.
  Exchange(std::span<const Member> members, Network* network, const std::atomic<int32>& cancel)
      : members_(members), network_(network), cancel_(cancel) {}

  static bool Serves(const ir::HostCallSite& site) { return site.kind >= ir::HostCallKind::kDeviceId; }
  void Call(int64 device, const ir::HostCallSite& site, const void* const* operands, void* const* results);
  // Says that a device makes no more calls, which turns waiting for it into an error.
  void Leave(int64 device);

  // What goes to or comes from one device: a part of each array.
  struct Message {
    int64 peer;
    std::vector<std::span<std::byte>> parts;
  };

 private:
  struct Offer {
    const Message* message;
    bool is_being_read = false;
  };
  using Route = std::pair<int64, int64>;  // from, to

  void Transfer(int64 device, const std::vector<Message>& sends, const std::vector<Message>& receives);
  void Take(int64 device, const Message& message);
  void Withdraw(int64 device, const std::vector<Message>& sends);
  void WaitFor(int64 peer, std::unique_lock<std::mutex>& lock, const std::function<bool()>& is_done);

  std::span<const Member> members_;
  Network* network_;
  const std::atomic<int32>& cancel_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<Route, Offer> offers_;
  std::set<int64> left_;
};

}  // namespace ingot::runtime
