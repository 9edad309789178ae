#include <gmock/gmock.h>

#include <condition_variable>
#include <future>
#include <map>

#include "network/tcp.h"

namespace ingot::runtime {
namespace {

// Processes that are threads, on the loopback interface.
std::vector<std::unique_ptr<Network>> Connected(int count,
                                                std::chrono::milliseconds timeout = std::chrono::seconds(60)) {
  std::mutex mutex;
  std::condition_variable changed;
  std::map<std::string, std::string> store;
  NetworkSettings settings{.processes = count, .interface = "lo", .timeout = timeout};
  settings.put = [&](const std::string& key, const std::string& value) {
    const std::lock_guard lock(mutex);
    store[key] = value;
    changed.notify_all();
  };
  settings.get = [&](const std::string& key) {
    std::unique_lock lock(mutex);
    changed.wait(lock, [&] { return store.contains(key); });
    return store[key];
  };
  std::vector<std::future<std::unique_ptr<Network>>> connecting;
  for (; settings.process < count; ++settings.process)
    connecting.push_back(std::async(std::launch::async, network::ConnectByTcp, settings));
  std::vector<std::unique_ptr<Network>> networks;
  for (auto& each : connecting) networks.push_back(each.get());
  return networks;
}

std::span<std::byte> BytesOf(std::string& text) { return std::as_writable_bytes(std::span(text)); }

TEST(NetworkThreads, MessagesMeetTheirReceiversByTagAndInOrder) {
  const auto networks = Connected(3);
  std::string sent[] = {std::string(5 << 20, 'a'), "second", "other tag", ""};
  std::string received[] = {std::string(5 << 20, ' '), "      ", "         ", ""};
  const auto waiting = networks[0]->Receive(2, 7, BytesOf(received[0]));
  for (const int i : {0, 1, 2, 3}) networks[2]->Send(0, i == 2 ? 8 : 7, BytesOf(sent[i]))->Wait();
  for (const int i : {2, 1, 3}) networks[0]->Receive(2, i == 2 ? 8 : 7, BytesOf(received[i]))->Wait();
  waiting->Wait();
  EXPECT_TRUE(std::ranges::equal(sent, received));
}

TEST(NetworkThreads, AProcessThatEndsFailsOnlyWhatItNeverSent) {
  const auto networks = Connected(3);
  std::string word = "last";
  std::string received = "    ";
  networks[1]->Send(0, 1, BytesOf(word))->Wait();
  networks[1]->Close();
  EXPECT_THROW(networks[0]->Receive(1, 2, BytesOf(received))->Wait(), std::runtime_error);
  networks[0]->Receive(1, 1, BytesOf(received))->Wait();
  EXPECT_EQ(received, "last");
  networks[2]->Send(0, 1, BytesOf(word))->Wait();
  networks[0]->Receive(2, 1, BytesOf(received))->Wait();
  EXPECT_THROW(networks[1]->Send(0, 1, BytesOf(word))->Wait(), std::runtime_error);
}

TEST(NetworkThreads, AMessageOfAnotherSizeIsAnError) {
  const auto networks = Connected(2);
  std::string word = "longer";
  std::string room = "ab";
  const auto waiting = networks[0]->Receive(1, 1, BytesOf(room));
  networks[1]->Send(0, 1, BytesOf(word))->Wait();
  EXPECT_THAT([&] { waiting->Wait(); },
              ::testing::ThrowsMessage<std::runtime_error>(::testing::HasSubstr("6 bytes where 2")));
  EXPECT_EQ(room, "ab");
}

}  // namespace
}  // namespace ingot::runtime
