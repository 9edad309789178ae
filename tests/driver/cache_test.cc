#include "driver/cache.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "backends/builtin.h"
#include "driver/compiled_graph.h"
#include "ir/builder.h"
#include "support/programs.h"

namespace ingot::driver {
namespace {

namespace fs = std::filesystem;

class Cache : public ::testing::Test {
 protected:
  void SetUp() override {
    backends::RegisterBuiltins();
    folder = ::testing::TempDir() + "ingot-cache-XXXXXX";
    ASSERT_NE(mkdtemp(folder.data()), nullptr);
  }
  void TearDown() override { fs::remove_all(folder); }

  fs::path OnlyEntry() const { return fs::directory_iterator(folder)->path(); }
  int64 EntryCount() const { return std::distance(fs::directory_iterator(folder), {}); }

  // Whether the program was compiled rather than found. It must give the right result either way.
  bool Compiles(const std::string& bits, Options options = {}) const {
    options.cache_folder = folder;
    const CompiledGraph compiled(testing::Program("x = s32[] parameter(0)\n c = f32[] constant(" + bits +
                                                  ")\n i = s32[] convert(c)\n ROOT y = s32[] add(x, i)"),
                                 options);
    EXPECT_EQ(compiled.Run({Literal::R0<int32>(5)}).Get<int32>({}), 5 + std::stoi(bits));
    return std::ranges::count(compiled.program().compile_phases(), "passes", &PhaseTime::name) > 0;
  }

  std::string folder;
};

TEST_F(Cache, FindsOnlyTheSameProgramAndOptions) {
  EXPECT_TRUE(Compiles("1"));
  EXPECT_FALSE(Compiles("1"));
  EXPECT_TRUE(Compiles("2"));
  EXPECT_TRUE(Compiles("1", {.threads = 13}));
  EXPECT_TRUE(Compiles("1", {.fast_math = true}));
  EXPECT_FALSE(Compiles("2"));
}

TEST_F(Cache, ARestoredProgramStillReachesItsHost) {
  struct Feeder : ir::Host {
    void Call(const ir::HostCallSite& site, const void* const*, void* const* results) override {
      *static_cast<int32*>(results[0]) = static_cast<int32>(site.name.size());
    }
  } feeder;
  ir::Builder b("calls");
  const auto call = [&](const char* name) {
    return b.Emit(ir::Op::kHostCall, {},
                  ir::HostCallSpec{{.name = name, .result_shape = ArrayShape(S32)}, ArrayShape(S32)});
  };
  const ir::Value first = call("seventh");
  const ir::GraphPtr graph = b.Finish(b.Binary(ir::Op::kSub, first, call("to")));
  const auto entries_after_a_run = [&] {
    EXPECT_EQ(CompiledGraph(graph, {.cache_folder = folder}).Run({}, &feeder).Get<int32>({}), 5);
    return EntryCount();
  };
  const auto stored = entries_after_a_run();
  EXPECT_GT(stored, 0);
  EXPECT_EQ(entries_after_a_run(), stored);
}

TEST_F(Cache, ADamagedEntryIsAMiss) {
  EXPECT_TRUE(Compiles("1"));
  for (size_t place = 0; place < 4; ++place) {
    for (const auto& entry : fs::directory_iterator(folder)) {
      const auto size = static_cast<int64>(entry.file_size());
      const int64 at = std::array{int64{3}, size / 4, size - 200, size - 1}[place];
      std::fstream(entry.path(), std::ios::in | std::ios::out | std::ios::binary).seekp(at).write("\x5a\xa5", 2);
    }
    EXPECT_TRUE(Compiles("1")) << place;
  }
  for (const auto& entry : fs::directory_iterator(folder)) fs::resize_file(entry.path(), entry.file_size() / 2);
  EXPECT_TRUE(Compiles("1"));
  EXPECT_FALSE(Compiles("1"));
}

TEST_F(Cache, AFolderThatOthersCanWriteIsNotUsed) {
  EXPECT_TRUE(Compiles("1"));
  EXPECT_EQ(fs::status(OnlyEntry()).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  const int64 stored = EntryCount();  // without a quick tier, its kernel is one too
  fs::permissions(folder, fs::perms::others_write, fs::perm_options::add);
  EXPECT_TRUE(Compiles("1"));
  EXPECT_TRUE(Compiles("2"));
  EXPECT_EQ(EntryCount(), stored);
}

TEST_F(Cache, DropsWhatWasUsedLongestAgoAndNothingForeign) {
  const DiskCache cache(folder, {.bytes = 2500});
  cache.Store("old", std::string(1000, 'a'));
  fs::last_write_time(OnlyEntry(), fs::file_time_type::clock::now() - std::chrono::hours(1));
  std::ofstream(folder + "/notes.txt") << std::string(5000, 'x');
  cache.Store("new", std::string(1000, 'b'));
  cache.Store("newer", std::string(1000, 'c'));
  EXPECT_FALSE(cache.Find("old"));
  EXPECT_EQ(cache.Find("new"), std::string(1000, 'b'));
  EXPECT_TRUE(fs::exists(folder + "/notes.txt"));
}

TEST_F(Cache, ThreadsNeverSeeHalfAnEntry) {
  const DiskCache cache(folder, {});
  cache.Store("key", std::string(50000, 'a'));
  std::vector<std::jthread> users;
  for (const char letter : {'b', 'c', 'd'}) {
    users.emplace_back([&, letter] {
      for (int round = 0; round < 50; ++round) {
        cache.Store("key", std::string(50000, letter));
        const std::string found = cache.Find("key").value_or("?");
        EXPECT_EQ(std::ranges::count(found, found[0]), 50000);
      }
    });
  }
}

}  // namespace
}  // namespace ingot::driver
