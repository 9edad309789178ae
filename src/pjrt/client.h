// The devices of all processes, and the connections between the processes.
#pragma once

#include "base/options.h"
#include "pjrt/plugin.h"
#include "pjrt/queue.h"
#include "runtime/allocation.h"
#include "runtime/network.h"

namespace ingot::pjrt {

using SharedMemory = std::shared_ptr<const runtime::Allocation>;

// All are the same memory, since programs that park arrays on the host should run unchanged.
inline constexpr std::array<std::string_view, 3> kMemoryKinds = {"device", "pinned_host", "unpinned_host"};

struct MemorySpace {
  Device& device;
  int kind;  // in kMemoryKinds
};

class Device {
 public:
  // `local_number` is -1 for a device of another process.
  Device(const Client& owner, int global_id, int process_index, int local_number);

  SharedMemory Allocate(int64 bytes, std::string_view what) const;
  bool is_local() const { return local_id >= 0; }

  struct Usage {
    std::atomic<int64> bytes = 0;
    std::atomic<int64> peak = 0;
  };

  const Client& client;
  const int id;
  const int process;
  const int local_id;
  const std::string name;
  const std::string description;
  Device* const self = this;  // a list of one
  std::array<MemorySpace, kMemoryKinds.size()> spaces = {{{*this, 0}, {*this, 1}, {*this, 2}}};
  const std::vector<MemorySpace*> memories = {spaces.data(), &spaces[1], &spaces[2]};
  const std::shared_ptr<Usage> usage = std::make_shared<Usage>();
  Queue queue;
  int unqueued_runs = 0;  // those that call Python, and so run beside the queue; needs LockDevices()
};

class Client {
 public:
  explicit Client(const Client_Create& call);

  Device& DeviceWithId(int64 id) const;
  // From the environment, with one device's share of the processors.
  Options CompileOptions() const;
  // Throws, saying why, if the processes are not connected.
  runtime::Network& network() const;

  const runtime::Memory& memory() const { return *memory_; }
  const std::string& device_kind() const { return device_kind_; }
  int process() const { return process_; }
  const std::vector<Device*>& devices() const { return devices_; }
  const std::vector<Device*>& local_devices() const { return local_devices_; }
  const std::vector<MemorySpace*>& local_memories() const { return local_memories_; }

 private:
  std::string backend_;
  std::string device_kind_;
  const runtime::Memory* memory_;
  int process_ = 0;
  std::unique_ptr<runtime::Network> network_;
  std::deque<Device> storage_;  // after the network, which their last jobs may use
  std::vector<Device*> devices_;
  std::vector<Device*> local_devices_;
  std::vector<MemorySpace*> local_memories_;
};

}  // namespace ingot::pjrt
