#include "base/machine.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "base/options.h"
#include "support/errors.h"

namespace ingot {
namespace {

CgroupLimits LimitsOf(const std::map<std::string, std::string>& files) {
  const std::string root = ::testing::TempDir() + "ingot-cgroup-" + std::to_string(getpid());
  for (const auto& [path, text] : files) {
    std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
    std::ofstream(root + path) << text;
  }
  const CgroupLimits limits = ReadCgroupLimits(root);
  std::filesystem::remove_all(root);
  return limits;
}

TEST(Machine, TakesTheTightestOfNestedGroups) {
  const CgroupLimits limits = LimitsOf({{"/proc/self/cgroup", "0::/outer/inner\n"},
                                        {"/sys/fs/cgroup/outer/cpu.max", "250000 100000\n"},
                                        {"/sys/fs/cgroup/outer/memory.max", "max\n"},
                                        {"/sys/fs/cgroup/outer/inner/cpu.max", "400000 100000\n"},
                                        {"/sys/fs/cgroup/outer/inner/memory.max", "4096\n"}});
  EXPECT_EQ(limits.processors, 2.5);
  EXPECT_EQ(limits.memory_bytes, 4096);
}

TEST(Machine, ReadsVersionOneGroupsMountedAtTheirOwnLevel) {
  const CgroupLimits limits = LimitsOf({{"/proc/self/cgroup", "5:memory:/box/1\n4:cpu,cpuacct:/box/1\n"},
                                        {"/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n"},
                                        {"/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n"},
                                        {"/sys/fs/cgroup/memory/memory.limit_in_bytes", "8192\n"}});
  EXPECT_EQ(limits.processors, 0.5);
  EXPECT_EQ(limits.memory_bytes, 8192);
}

TEST(Machine, KnowsWhenThereIsNoLimit) {
  const CgroupLimits limits = LimitsOf({{"/proc/self/cgroup", "0::/\n1:cpu:/\n"},
                                        {"/sys/fs/cgroup/cpu.max", "max 100000\n"},
                                        {"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                                        {"/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}});
  EXPECT_FALSE(limits.processors || limits.memory_bytes);
  EXPECT_GE(DefaultThreadCount(), 1);
  EXPECT_REFUSED(CheckFitsInMemory(MemoryLimit() + 1, "the plan"), "the plan needs");
}

TEST(Options, RefusesABadThreadCount) {
  for (const char* text : {"0", "-1", "two", "2x", "99999999999"}) {
    setenv("INGOT_THREADS", text, 1);
    EXPECT_REFUSED(Options::FromEnvironment(), "INGOT_THREADS");
  }
  setenv("INGOT_THREADS", "3", 1);
  EXPECT_EQ(Options::FromEnvironment().threads, 3);
  unsetenv("INGOT_THREADS");
}

}  // namespace
}  // namespace ingot
