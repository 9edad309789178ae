// A program from JAX, partitioned and compiled for its devices.
#pragma once

#include <map>

#include "pjrt/client.h"
#include "pjrt/loaded_program.h"

namespace ingot::pjrt {

struct Compilation {
  // Throws unless `serialized` came from Serialize.
  static std::shared_ptr<const Compilation> Load(const Client& client, std::string_view serialized);
  static std::shared_ptr<const Compilation> Compile(const Client& client, std::string_view source,
                                                    const Dims& device_ids);
  // Null unless one with this fingerprint is alive.
  static std::shared_ptr<const Compilation> Find(std::string_view fingerprint);

  // The same code with a clock around each kernel, one for each of the program's devices. Compiled on first use.
  const LoadedProgram& TimedProgram(int64 number) const;

  std::string serialized;  // the source and the device ids: loading compiles again, or finds the code in the disk cache
  std::string fingerprint;
  std::string unusual_layout;  // that the program asks for in vain
  int64 replicas = 1;
  int64 partitions = 1;
  std::vector<runtime::Exchange::Member> members;  // by the program's number for the device
  std::vector<Device*> local_devices;
  Dims local_numbers;                   // the program's, for those devices
  runtime::Network* network = nullptr;  // if it communicates with other processes
  bool communicates = false;

  std::unique_ptr<const LoadedProgram> program;
  std::vector<Shape> results;
  std::vector<int> result_memories;  // in kMemoryKinds
  Dims donated;                      // parameters
  Dims donors;                       // for each result, the parameter whose memory it takes, or -1
  // With several partitions: a module from which JAX learns how the parameters and results are sharded.
  std::string sharded_signature;

  std::array<NamedValue, 2> costs = {};
  mutable std::atomic<bool> is_quick = false;  // whether to run it on the calling thread; each run decides anew

 private:
  mutable std::mutex timed_mutex_;
  mutable std::map<int64, LoadedProgram> timed_;
};

// Queues one run on each of its devices in this process. A quick one may have ended on return.
void Launch(const std::shared_ptr<const Compilation>& compilation, const LoadedExecutable_Execute& call);

}  // namespace ingot::pjrt
