// One thread does all the reading and writing. A message is sent at once, and lands straight in its receiver's memory
// if that is waiting already.
#include "network/tcp.h"

#include <unistd.h>

#include <asio/executor_work_guard.hpp>
#include <asio/post.hpp>
#include <asio/read.hpp>
#include <asio/write.hpp>
#include <deque>
#include <future>
#include <map>

#include "base/error.h"
#include "network/mesh.h"

namespace ingot::network {
namespace {

struct Envelope {
  uint64 tag = 0;
  uint64 size = 0;
};

struct Message {
  Envelope envelope;
  std::span<std::byte> bytes;
  // Dropping a message that is not done tells whoever waits that it has failed.
  std::promise<void> done = {};
};

// The connection to one process. Only the network's thread uses it.
class Link {
 public:
  explicit Link(Socket socket) : socket_(std::move(socket)) {
    if (socket_.is_open()) ReadNext();
  }

  void Send(Message message) {
    if (!socket_.is_open()) return;
    outgoing_.push_back(std::move(message));
    if (outgoing_.size() == 1) WriteNext();
  }

  // What a process sent before it ended can still be received.
  void Receive(Message message) {
    const auto early = early_.lower_bound(message.envelope.tag);
    if (early != early_.end() && early->first == message.envelope.tag)
      return Deliver(early_.extract(early).mapped(), std::move(message));
    if (socket_.is_open()) expected_.emplace(message.envelope.tag, std::move(message));
  }

  void Close() {
    asio::error_code ignored;
    static_cast<void>(socket_.close(ignored));
    outgoing_.clear();
    expected_.clear();
  }

 private:
  // A completion handler that goes on with `next`, unless the connection has failed.
  auto Then(std::function<void()> next) {
    return [this, next = std::move(next)](asio::error_code error, size_t) {
      error || !socket_.is_open() ? Close() : next();
    };
  }

  void WriteNext() {
    const Message& message = outgoing_.front();
    const std::array<asio::const_buffer, 2> parts = {asio::buffer(&message.envelope, sizeof(Envelope)),
                                                     asio::buffer(message.bytes.data(), message.bytes.size())};
    asio::async_write(socket_, parts, Then([this] {
                        outgoing_.front().done.set_value();
                        outgoing_.pop_front();
                        if (!outgoing_.empty()) WriteNext();
                      }));
  }

  // The first that waits for the incoming message, or null.
  Message* Receiver() {
    const auto first = expected_.lower_bound(incoming_.tag);
    return first != expected_.end() && first->first == incoming_.tag ? &first->second : nullptr;
  }

  void ReadNext() {
    asio::async_read(socket_, asio::buffer(&incoming_, sizeof(Envelope)), Then([this] { ReadBytes(); }));
  }

  void ReadBytes() {
    const bool is_direct = Receiver() != nullptr && Receiver()->bytes.size() == incoming_.size;
    held_.resize(is_direct ? 0 : incoming_.size);
    asio::async_read(socket_, asio::buffer(is_direct ? Receiver()->bytes.data() : held_.data(), incoming_.size),
                     Then([this, is_direct] {
                       if (Receiver() == nullptr) {
                         early_.emplace(incoming_.tag, std::exchange(held_, {}));
                       } else {
                         Message message = std::move(expected_.extract(expected_.lower_bound(incoming_.tag)).mapped());
                         is_direct ? message.done.set_value() : Deliver(std::exchange(held_, {}), std::move(message));
                       }
                       ReadNext();
                     }));
  }

  static void Deliver(const std::vector<std::byte>& bytes, Message message) {
    if (bytes.size() != message.bytes.size()) {
      const std::string why = fmt::format("it sent {} bytes where {} were expected, so it runs another program",
                                          bytes.size(), message.bytes.size());
      return message.done.set_exception(std::make_exception_ptr(std::runtime_error(why)));
    }
    std::ranges::copy(bytes, message.bytes.begin());
    message.done.set_value();
  }

  Socket socket_;
  std::deque<Message> outgoing_;
  Envelope incoming_;
  std::vector<std::byte> held_;  // its bytes, if nothing waits for them yet
  // By tag, and for each tag in order.
  std::multimap<uint64, Message> expected_;
  std::multimap<uint64, std::vector<std::byte>> early_;
};

class TcpNetwork : public runtime::Network {
 public:
  explicit TcpNetwork(const runtime::NetworkSettings& settings) : timeout_(settings.timeout) {
    for (Socket& socket : ConnectMesh(io_, settings)) links_.emplace_back(std::move(socket));
    thread_ = std::thread([this] { Serve(); });
  }
  TcpNetwork(const TcpNetwork&) = delete;
  TcpNetwork& operator=(const TcpNetwork&) = delete;
  ~TcpNetwork() override { getpid() == owner_ ? Stop() : thread_.detach(); }  // a forked child lacks the thread

  std::unique_ptr<Transfer> Send(int process, uint64 tag, std::span<std::byte> bytes) override {
    return Start(&Link::Send, process, tag, bytes);
  }
  std::unique_ptr<Transfer> Receive(int process, uint64 tag, std::span<std::byte> bytes) override {
    return Start(&Link::Receive, process, tag, bytes);
  }
  void Close() noexcept override { Stop(); }

 private:
  class TcpTransfer : public Transfer {
   public:
    TcpTransfer(TcpNetwork& network, std::future<void> done) : network_(network), done_(std::move(done)) {}
    TcpTransfer(const TcpTransfer&) = delete;
    TcpTransfer& operator=(const TcpTransfer&) = delete;
    // Its bytes may go next, so the thread must be done with them.
    ~TcpTransfer() override {
      if (done_.valid() && done_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) network_.Stop();
    }

    void Wait() override {
      if (done_.wait_for(network_.timeout_) != std::future_status::ready) {
        network_.Stop();
        throw std::runtime_error("it timed out");
      }
      try {
        done_.get();
      } catch (const std::future_error&) {
        throw std::runtime_error("the connection was closed");
      }
    }

   private:
    TcpNetwork& network_;
    std::future<void> done_;
  };

  std::unique_ptr<Transfer> Start(void (Link::*action)(Message), int process, uint64 tag, std::span<std::byte> bytes) {
    Message message{{tag, bytes.size()}, bytes};
    auto transfer = std::make_unique<TcpTransfer>(*this, message.done.get_future());
    const std::lock_guard lock(mutex_);
    if (!is_open_ || getpid() != owner_) return transfer;
    asio::post(io_, [=, this, own = std::move(message)]() mutable { (links_[process].*action)(std::move(own)); });
    return transfer;
  }

  // Until Stop, or until memory runs out. All that is under way then fails.
  void Serve() {
    const auto work = asio::make_work_guard(io_);
    static_cast<void>(Guard([&] { io_.run(); }));
    {
      const std::lock_guard lock(mutex_);
      is_open_ = false;
    }
    for (Link& link : links_) link.Close();
    // Messages that were still on their way to a link are dropped there.
    do {
      io_.restart();
    } while (io_.poll() > 0 || io_.stopped());
  }

  void Stop() {
    std::call_once(stopped_, [&] {
      io_.stop();
      thread_.join();
    });
  }

  const std::chrono::milliseconds timeout_;
  const pid_t owner_ = getpid();
  asio::io_context io_;
  std::deque<Link> links_;  // by process
  std::mutex mutex_;
  bool is_open_ = true;
  std::once_flag stopped_;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<runtime::Network> ConnectByTcp(const runtime::NetworkSettings& settings) {
  return std::make_unique<TcpNetwork>(settings);
}

}  // namespace ingot::network
