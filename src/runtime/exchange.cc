#include "runtime/exchange.h"

#include <deque>
#include <thread>

#include "base/error.h"
#include "runtime/allocation.h"

namespace ingot::runtime {
namespace {

using Kind = ir::HostCallKind;
using Message = Exchange::Message;
using Parts = std::vector<std::span<std::byte>>;
using Clock = std::chrono::steady_clock;

// Devices mostly arrive close together, and waking a sleeping thread takes longer than they are apart.
constexpr std::chrono::microseconds kArrivalSpinTime{200};
constexpr std::chrono::milliseconds kCancelPollTime{20};

// Part `index` of each array, when they are cut into `count`.
Parts PartsOf(const std::vector<Shape>& shapes, void* const* arrays, int64 index = 0, int64 count = 1) {
  Parts parts;
  for (const Shape& shape : shapes) {
    const int64 bytes = ByteSize(shape) / count;
    parts.emplace_back(static_cast<std::byte*>(*arrays++) + index * bytes, bytes);
  }
  return parts;
}

int64 SizeOf(const Parts& parts) {
  int64 bytes = 0;
  for (const std::span<std::byte> part : parts) bytes += std::ssize(part);
  return bytes;
}

// A message to or from another process. Several parts travel as one block.
class RemoteMessage {
 public:
  RemoteMessage(Network& network, Exchange::Member self, Exchange::Member peer, const Parts& parts, bool is_send)
      : process_(peer.process), parts_(parts), is_send_(is_send) {
    const int64 size = SizeOf(parts);
    if (parts.size() > 1) packed_ = Allocation(size, "a message");
    block_ = parts.size() > 1 ? std::span(packed_.data(), size) : parts[0];
    // With the size in the tag, processes that run different programs time out rather than mix up their arrays.
    const uint64 tag = HashCombine(HashCombine(size, is_send ? self.id : peer.id), is_send ? peer.id : self.id);
    if (is_send) Repack();
    Reporting(
        [&] { transfer_ = is_send ? network.Send(process_, tag, block_) : network.Receive(process_, tag, block_); });
  }

  void Wait() {
    Reporting([&] { transfer_->Wait(); });
    if (!is_send_) Repack();
  }

 private:
  void Repack() {
    if (parts_.size() == 1) return;
    std::byte* place = block_.data();
    for (const std::span<std::byte> part : parts_) {
      std::copy_n(is_send_ ? part.data() : place, part.size(), is_send_ ? place : part.data());
      place += part.size();
    }
  }

  void Reporting(const std::function<void()>& action) const {
    try {
      action();
    } catch (const std::exception& error) {
      throw Error(StatusCode::kCancelled,
                  fmt::format("communication with process {} failed: it or another process has died, failed, or not "
                              "answered within INGOT_PEER_TIMEOUT ({})",
                              process_, error.what()));
    }
  }

  int process_;
  const Parts& parts_;
  bool is_send_;
  Allocation packed_;
  std::span<std::byte> block_;
  std::unique_ptr<Network::Transfer> transfer_;
};

}  // namespace

void Exchange::Call(int64 device, const ir::HostCallSite& site, const void* const* operands, void* const* results) {
  if (site.kind == Kind::kDeviceId) {
    *static_cast<uint32*>(results[0]) = static_cast<uint32>(device);
    return;
  }
  const std::vector<Shape> result_shapes = Leaves(site.result_shape);
  const auto given = [&](int64 index, int64 count) {
    return PartsOf(site.operand_shapes, const_cast<void* const*>(operands), index, count);
  };
  std::vector<Message> sends;
  std::vector<Message> receives;
  for (const Dims& group : site.groups) {
    if (!Contains(group, device)) continue;
    const int64 count = std::ssize(group);
    for (int64 i = 0; i < count; ++i) {
      if (site.kind != Kind::kSend) {
        sends.push_back({group[i], site.kind == Kind::kGather ? given(0, 1) : given(i, count)});
        receives.push_back({group[i], PartsOf(result_shapes, results, i, count)});
      } else if (i > 0) {
        if (group[0] == device) sends.push_back({group[i], given(0, 1)});
        if (group[i] == device) receives.push_back({group[0], PartsOf(result_shapes, results)});
      }
    }
  }
  if (receives.empty()) {
    for (const std::span<std::byte> part : PartsOf(result_shapes, results)) std::ranges::fill(part, std::byte{0});
  }
  if (SizeOf(given(0, 1)) == 0) return;
  try {
    Transfer(device, sends, receives);
  } catch (...) {
    Withdraw(device, sends);
    throw;
  }
}

void Exchange::Transfer(int64 device, const std::vector<Message>& sends, const std::vector<Message>& receives) {
  const auto is_here = [&](const Message& message) {
    return members_[message.peer].process == members_[device].process;
  };
  std::unique_lock lock(mutex_);
  for (const Message& message : sends) {
    if (is_here(message)) offers_[{device, message.peer}] = {&message};
  }
  lock.unlock();
  changed_.notify_all();

  std::deque<RemoteMessage> remote;
  for (const std::vector<Message>* messages : {&receives, &sends}) {
    for (const Message& message : *messages) {
      if (!is_here(message))
        remote.emplace_back(*network_, members_[device], members_[message.peer], message.parts, messages == &sends);
    }
  }
  for (const Message& message : receives) {
    if (is_here(message)) Take(device, message);
  }
  for (RemoteMessage& message : remote) message.Wait();
  lock.lock();
  for (const Message& message : sends) {
    if (is_here(message)) WaitFor(message.peer, lock, [&] { return !offers_.contains({device, message.peer}); });
  }
}

void Exchange::Take(int64 device, const Message& message) {
  const Route route{message.peer, device};
  std::unique_lock lock(mutex_);
  WaitFor(message.peer, lock, [&] { return offers_.contains(route); });
  Offer& offer = offers_.at(route);
  const Parts& sources = offer.message->parts;
  const auto size = [](std::span<std::byte> part) { return part.size(); };
  if (!std::ranges::equal(sources, message.parts, {}, size, size))
    Fail("devices {} and {} have reached different collectives", members_[device].id, members_[message.peer].id);
  offer.is_being_read = true;
  lock.unlock();
  for (size_t i = 0; i < sources.size(); ++i) std::ranges::copy(sources[i], message.parts[i].begin());
  lock.lock();
  offers_.erase(route);
  changed_.notify_all();
}

// After a failure the device's arrays go away, so nobody may be left reading them.
void Exchange::Withdraw(int64 device, const std::vector<Message>& sends) {
  std::unique_lock lock(mutex_);
  for (const Message& message : sends) {
    const Route route{device, message.peer};
    changed_.wait(lock, [&] { return !offers_.contains(route) || !offers_.at(route).is_being_read; });
    offers_.erase(route);
  }
}

void Exchange::Leave(int64 device) {
  const std::lock_guard lock(mutex_);
  left_.insert(device);
  changed_.notify_all();
}

void Exchange::WaitFor(int64 peer, std::unique_lock<std::mutex>& lock, const std::function<bool()>& is_done) {
  for (const Clock::time_point start = Clock::now(); !is_done();) {
    if (cancel_ != 0) throw Error(StatusCode::kCancelled, "the execution was cancelled");
    if (left_.contains(peer))
      Fail("device {} has finished without reaching a collective that waits for it", members_[peer].id);
    if (Clock::now() - start > kArrivalSpinTime) {
      changed_.wait_for(lock, kCancelPollTime);
    } else {
      lock.unlock();
      std::this_thread::yield();
      lock.lock();
    }
  }
}

}  // namespace ingot::runtime
