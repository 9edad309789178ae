// Messages between processes. src/network provides them.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "ingot/types.h"

namespace ingot::runtime {

// Safe to use from several threads. Everything throws once a process has died or has let the timeout pass.
class Network {
 public:
  // Its bytes must outlive it.
  class Transfer {
   public:
    virtual ~Transfer() = default;
    virtual void Wait() = 0;
  };

  virtual ~Network() = default;

  // Messages with the same tag between two processes arrive in order.
  virtual std::unique_ptr<Transfer> Send(int process, uint64 tag, std::span<std::byte> bytes) = 0;
  virtual std::unique_ptr<Transfer> Receive(int process, uint64 tag, std::span<std::byte> bytes) = 0;
  // Fails the transfers of this process and those of others with it, now and in the future.
  virtual void Close() noexcept = 0;
};

struct NetworkSettings {
  int process = 0;
  int processes = 1;
  std::string address;    // of this machine, to listen on
  std::string interface;  // or the name of its network interface, which comes first
  std::chrono::milliseconds timeout{};
  // A store that all the processes share. `get` waits for its key.
  std::function<void(const std::string& key, const std::string& value)> put;
  std::function<std::string(const std::string& key)> get;
};

}  // namespace ingot::runtime
