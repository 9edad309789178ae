// What the opencl back end does when a device is missing or lacks something.
#ifdef INGOT_OPENCL_DISGUISE

#include <gmock/gmock.h>

#include "formats/hlo_printer.h"
#include "support/compare.h"
#include "support/folder.h"
#include "support/programs.h"

namespace ingot {
namespace {

using ::testing::HasSubstr;

class OpenCl : public ::testing::Test {
 protected:
  void SetUp() override {
    if (const Status found = testing::FindDevice("opencl"); !found.ok()) GTEST_SKIP() << found.message();
  }

  std::string Run(const std::string& body, const std::string& settings, const std::string& arguments,
                  int status) const {
    folder_.Write("p", formats::PrintHlo(*testing::Program(body)));
    return folder_.Run(fmt::format("OPENCL_LAYERS='{}' {} '{}' run p --backend opencl {}; test $? = {}",
                                   INGOT_OPENCL_DISGUISE, settings, INGOT_COMMAND, arguments, status));
  }

  testing::Folder folder_;
};

std::string Halving(const char* type) {
  return fmt::format("x = {0}[] parameter(0)\n two = {0}[] constant(2)\n y = {0}[] divide(x, two)", type);
}

TEST_F(OpenCl, AMissingDeviceIsNamed) {
  EXPECT_THAT(Run(Halving("f32"), "OCL_ICD_VENDORS=$PWD", "5", 1), HasSubstr("there is no OpenCL device"));
  EXPECT_THAT(Run(Halving("f32"), "INGOT_OPENCL_DEVICE=99", "5", 1), HasSubstr("is '99', expected a number from 0 to"));
}

TEST_F(OpenCl, ArithmeticThatIsNotIeeeTakesFastMath) {
  for (const auto& [settings, message] : {std::pair("DISGUISE_F32=0xbe", "flushes subnormal numbers"),
                                          {"DISGUISE_F32=0x3f", "does not round divisions correctly"}}) {
    EXPECT_THAT(Run(Halving("f32"), settings, "5", 1), HasSubstr(message));
    EXPECT_THAT(Run(Halving("f32"), settings, "5 --fast-math", 0), HasSubstr("2.5"));
  }
}

TEST_F(OpenCl, WithoutDoublesOnlyProgramsThatNeedThemAreRefused) {
  EXPECT_THAT(Run(Halving("f64"), "DISGUISE_F64=0", "5", 1), HasSubstr("has no f64"));
  EXPECT_THAT(Run(Halving("f32"), "DISGUISE_F64=0", "5", 0), HasSubstr("2.5"));
}

TEST_F(OpenCl, ExhaustedMemoryIsNamed) {
  EXPECT_THAT(Run("x = f32[] parameter(0)\n y = f32[9000] broadcast(x), dimensions={}", "DISGUISE_MEMORY=8000", "5", 1),
              HasSubstr("cannot spare; it has 8000 bytes"));
  EXPECT_THAT(
      Run("x = f32[] parameter(0)\n y = f32[9000] broadcast(x), dimensions={}", "DISGUISE_ALLOCATION=8000", "5", 1),
      HasSubstr("8000"));
  const char* needs_terabytes = R"(
    x = f32[] parameter(0)
    all = f32[500000,500000] broadcast(x), dimensions={}
    sums = f32[500000,500000] scan(all, x), dimensions={0}, to_apply=add
    last = f32[1,1] slice(sums), slice={[499999:500000], [0:1]})";
  EXPECT_THAT(Run(needs_terabytes, "", "5", 1), HasSubstr("and the opencl back end reaches"));
}

}  // namespace
}  // namespace ingot

#endif
