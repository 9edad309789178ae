// What a device API must provide. A device does its work in the order in which it is given.
#pragma once

#include <atomic>
#include <span>

#include "backends/gpu/module.h"
#include "runtime/allocation.h"
#include "runtime/recycler.h"

namespace ingot::gpu {

// A module on its device. Safe to call from several threads.
class Code {
 public:
  virtual ~Code() = default;
  // Starts one of the module's batches, and does not wait for it.
  virtual void Enqueue(int64 batch, std::span<std::byte* const> allocations) const = 0;
  // Starts a loop that runs the batches until they leave the condition false, or the cancel flag is set. Returns false,
  // having done nothing, if the device cannot follow it alone.
  virtual bool Repeat(const Dims& /*batches*/, const Place& /*condition*/,
                      std::span<std::byte* const> /*allocations*/) const {
    return false;
  }
};

// Lives as long as the process.
class Device : public runtime::Memory {
 public:
  virtual target::Target target() const = 0;
  // The text that the device's driver compiles.
  virtual std::string Translate(const Module& module) const = 0;
  // The module outlives the code.
  virtual std::unique_ptr<Code> Load(const Module& module, const std::string& text) const = 0;
  // For all the work so far. Throws if any of it failed.
  virtual void Wait() const = 0;

  // For a target that shares flags. The first is an allocation that always holds 0. The second runs `enqueue` with one
  // that follows the host's flag, and waits.
  virtual std::byte* ClearFlag() const { return nullptr; }
  virtual void Watch(const std::atomic<int32>& /*flag*/, const std::function<void(std::byte*)>& enqueue) const {
    enqueue(nullptr);
  }

  // For any call that may run out of the device's memory: if it does, it is made again without the idle blocks.
  template <class Call, class Failed>
  auto WithRoom(Call call, Failed is_out_of_memory) const {
    if (const auto status = call(); !is_out_of_memory(status)) return status;
    idle_.ReleaseAll();
    return call();
  }

  std::byte* Allocate(int64 bytes, std::string_view what) const final;
  void Free(std::byte* allocation, int64 bytes) const noexcept final;

 protected:
  Device(std::string name, int64 memory_bytes);

  const std::string& name() const { return name_; }
  // Null if there is not that much.
  virtual std::byte* TryAllocate(int64 bytes) const = 0;
  virtual void Release(std::byte* allocation) const noexcept = 0;

 private:
  std::string name_;
  int64 memory_bytes_;
  mutable runtime::Recycler idle_;
};

// The part of a Target that follows from a device's limits.
target::Target TargetWith(int64 group_size, int64 shared_bytes, int64 max_arrays);

}  // namespace ingot::gpu
