#include <future>
#include <random>

#include "service/support.h"

namespace ingot::testing {
namespace {

constexpr int kClients = 32;
constexpr int kRounds = 5;

int64 ResidentKilobytes(const Process& process) {
  std::ifstream status(fmt::format("/proc/{}/status", process.id()));
  std::string word;
  while (status >> word && word != "VmRSS:") continue;
  status >> word;
  return std::stoll(word);
}

// One client's transfers, executions, feeds and mistakes, on values that no other has. Gives the wrong answers.
int RunClient(const Server& server, int seed, int requests) {
  const auto client = server.Connect();
  std::mt19937 random(seed);
  const int64 size = int64{1} << (seed % 4 * 4);
  const auto axpy = Axpy(size);
  const auto await = AwaitInfeed();
  const auto filled = [&](float value) { return Literal::R1<float>(std::vector(size, value)); };
  std::vector<std::pair<std::unique_ptr<GlobalData>, float>> held(8);
  for (auto& [data, value] : held) data = Must(client->TransferToServer(filled(value = 1)));
  int wrong = 0;
  const auto expect = [&](const Literal& found, const Literal& expected) {
    wrong += found.shape() == expected.shape() && std::ranges::equal(found.bytes(), expected.bytes()) ? 0 : 1;
  };
  for (; requests > 0; --requests) {
    auto& [x, x_value] = held[random() % held.size()];
    const auto& [y, y_value] = held[random() % held.size()];
    const auto number = static_cast<int32>(random() % 100'000);
    switch (random() % 6) {
      case 0: x = Must(client->TransferToServer(filled(x_value = static_cast<float>(number)))); break;
      case 1: expect(Must(client->Transfer(*x)), filled(x_value)); break;
      case 2:
        expect(*Must(client->ExecuteAndTransfer(*axpy, {x.get(), y.get()})), filled(x_value * 2 + y_value));
        break;
      case 3:
        x = Must(client->Execute(*axpy, {x.get(), y.get()}));
        x_value = x_value * 2 + y_value;
        break;
      case 4:
        wrong += client->TransferToInfeed(Literal::R0(number)).ok() ? 0 : 1;
        expect(*Must(client->ExecuteAndTransfer(*await, {})), Literal::R0(number));
        expect(Must(client->TransferFromOutfeed()), Literal::R0(1));
        requests -= 2;
        break;
      default: {  // the server has to compile or find this anew
        const auto factor = static_cast<float>(number % 3);
        expect(*Must(client->ExecuteAndTransfer(*Axpy(size, factor), {x.get(), y.get()})),
               filled(x_value * factor + y_value));
        --requests;
      }
    }
  }
  return wrong;
}

TEST(Stress, ManyClientsGetRightAnswersAndLeaveNothingBehind) {
  const bool is_long = std::getenv("INGOT_LONG_TESTS") != nullptr;
  const int requests = is_long ? 100'000 : 5'000;
  const Server server;
  std::vector<int64> resident;
  for (int round = 0; round < kRounds; ++round) {
    std::vector<std::future<int>> clients;
    for (int i = 0; i < kClients; ++i)
      clients.push_back(std::async(std::launch::async, RunClient, std::cref(server), round * kClients + i,
                                   requests / kRounds / kClients));
    for (std::future<int>& client : clients) EXPECT_EQ(client.get(), 0);
    ASSERT_TRUE(server.Logs("Open OK", (round + 1) * kClients));
    if (is_long) std::this_thread::sleep_for(std::chrono::seconds(2));  // for the server to return memory
    resident.push_back(ResidentKilobytes(server.process));
  }
  if (!is_long) return;
  const std::string log = server.Log();
  fmt::print("{} requests; resident KB after each round:", std::ranges::count(log, '\n'));
  for (const int64 kilobytes : resident) fmt::print(" {}", kilobytes);
  fmt::print("\n");
  EXPECT_LT(resident.back(), resident.front() * 11 / 10);
}

}  // namespace
}  // namespace ingot::testing
