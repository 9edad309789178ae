#include <gmock/gmock.h>

#include "formats/hlo_printer.h"
#include "formats/program.h"
#include "interpreter/interpreter.h"
#include "support/data.h"

namespace ingot::formats {
namespace {

using testing::DataFile;

// tools/write_bytecode_samples.py wrote these, and has the program.
TEST(Bytecode, EveryVersionComputesTheSame) {
  for (const std::string version : {"0.9.0", "0.15.0", "1.0.0", "1.13.0", "1.17.0"}) {
    const ir::GraphPtr graph = ReadProgram(DataFile("bytecode/sample-" + version + ".mlirbc"), "sample");
    const Literal result = interpreter::Evaluate(*graph, {Literal::R2<float>({{1, 2}, {3, 4}})});
    EXPECT_THAT(result.element(0).data<float>(), ::testing::ElementsAre(37, -1, -1, 118)) << version;
    EXPECT_EQ(result.element(1).Get<float>({}), 118) << version;
    EXPECT_THAT(PrintHlo(*graph), ::testing::HasSubstr("model.py")) << version;
  }
}

TEST(Bytecode, ShardingsSayWhichPieceEachDeviceHolds) {
  const DeviceProgram program = ReadDeviceProgram(DataFile("bytecode/sharded.mlirbc"), "sample");
  EXPECT_EQ(program.partitions, 4);
  EXPECT_EQ(program.parameters, (std::vector<ir::Sharding>{{{{0, 1, 0, 1}, {}}}}));
  EXPECT_EQ(program.results, (std::vector<ir::Sharding>{{{{}, {0, 1, 2, 3}}}}));
  EXPECT_THAT(PrintHlo(*program.graph), ::testing::HasSubstr("groups={{0,2},{1,3}}"));
}

void ExpectDamageIsRefused(const std::string& whole) {
  for (size_t at = 4; at < whole.size(); ++at) {
    const Status cut = Guard([&] { ReadProgram(whole.substr(0, at), "sample"); });
    EXPECT_EQ(cut.code(), StatusCode::kInvalidArgument) << at << ": " << cut.message();
    EXPECT_THAT(cut.message(), ::testing::StartsWith("sample"));
    for (const int flip : {0x02, 0x10, 0xFF}) {
      std::string changed = whole;
      changed[at] = static_cast<char>(changed[at] ^ flip);
      const Status status = Guard([&] { ReadDeviceProgram(changed, "sample"); });
      EXPECT_NE(status.code(), StatusCode::kInternal) << at << ": " << status.message();
    }
  }
}

TEST(Bytecode, DamageIsNeverAnInternalError) {
  ExpectDamageIsRefused(DataFile("bytecode/sample-1.13.0.mlirbc"));
  ExpectDamageIsRefused(DataFile("bytecode/sharded.mlirbc"));
}

TEST(Bytecode, ANewerVersionIsRefusedByName) {
  EXPECT_THAT(testing::MessageOf(StatusCode::kUnimplemented, [] { ReadProgram("ML\xEFR\x0F", "sample"); }),
              ::testing::HasSubstr("version 7"));
}

}  // namespace
}  // namespace ingot::formats
