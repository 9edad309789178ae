#include "runtime/recycler.h"

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <array>
#include <cstring>
#include <future>

#include "runtime/allocation.h"

namespace ingot::runtime {
namespace {

TEST(Recycler, ReleasesWhatWaitsTooLongWithoutBeingCalled) {
  std::byte block = {};
  std::promise<std::byte*> released;
  Recycler recycler(
      25, [&](std::byte* given, int64) { released.set_value(given); }, std::chrono::milliseconds(1));
  recycler.Give(&block, 10);
  std::future<std::byte*> future = released.get_future();
  ASSERT_EQ(future.wait_for(std::chrono::minutes(1)), std::future_status::ready);
  EXPECT_EQ(future.get(), &block);
}

TEST(Recycler, GivesBackTheLatestOfASizeAndReleasesTheOldest) {
  std::array<std::byte, 4> blocks = {};
  std::vector<std::byte*> released;
  Recycler recycler(25, [&](std::byte* block, int64) { released.push_back(block); });
  for (size_t i = 0; i < 3; ++i) recycler.Give(&blocks[i], 10);
  recycler.Give(&blocks[3], 26);
  EXPECT_EQ(released, (std::vector{blocks.data(), &blocks[3]}));
  EXPECT_EQ(recycler.Take(9), nullptr);
  EXPECT_EQ(recycler.Take(11), nullptr);
  EXPECT_EQ(recycler.Take(10), &blocks[2]);
  recycler.ReleaseAll();
  EXPECT_EQ(released.back(), &blocks[1]);
  EXPECT_EQ(recycler.Take(10), nullptr);
}

TEST(HostMemory, ALargeArrayThatComesBackTakesNoPageFaults) {
  const auto faults_to_fill = [] {
    rusage before = {};
    rusage after = {};
    const Allocation buffer(50'000'001);
    getrusage(RUSAGE_THREAD, &before);
    std::memset(buffer.data(), 1, buffer.size());
    getrusage(RUSAGE_THREAD, &after);
    return after.ru_minflt - before.ru_minflt;
  };
  EXPECT_GE(faults_to_fill(), 20);
  EXPECT_LT(faults_to_fill(), 5);
}

}  // namespace
}  // namespace ingot::runtime
