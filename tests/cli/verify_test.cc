// Verification against back ends that are wrong on purpose.
#include "cli/verify.h"

#include <gmock/gmock.h>

#include "backends/builtin.h"
#include "driver/registry.h"
#include "formats/program.h"
#include "ir/rewrite.h"
#include "support/data.h"

namespace ingot::cli {
namespace {

using ir::Op;
using ::testing::HasSubstr;

// Computes the cosine for the sine: always, or only where few values are asked for, as a faulty fusion would.
class FaultyBackend : public driver::Backend {
 public:
  FaultyBackend(const char* name, size_t most_results) : most_results_(most_results) {
    backends::RegisterBuiltins();
    driver::RegisterBackend(name, *this);
  }

  std::vector<std::string> Devices() const override { return {}; }
  std::string Show(const ir::GraphPtr&, const Options&, driver::Listing) const override { return ""; }
  std::unique_ptr<driver::Program> Compile(const ir::GraphPtr& graph, const Options& options) const override {
    const bool faulty = graph->results().size() <= most_results_;
    const auto rule = [&](ir::Builder& b, const ir::Node& node, const ir::Values& operands, const auto&) {
      return faulty && node.op == Op::kSin ? b.Unary(Op::kCos, operands[0]) : nullptr;
    };
    return driver::FindBackend("interpreter").Compile(ir::Rewrite(graph, rule), options);
  }

 private:
  size_t most_results_;
};

constexpr std::string_view kLoop = R"(more {
  x = f32[] parameter(0)
  limit = f32[] constant(10)
  ROOT more = pred[] compare(x, limit), direction=LT
}
step {
  x = f32[] parameter(0)
  wave = f32[] sine(x)
  three = f32[] constant(3)
  stride = f32[] add(wave, three)
  ROOT next = f32[] add(x, stride)
}
ENTRY main {
  x = f32[] parameter(0)
  ROOT last = f32[] while(x), condition=more, body=step
})";

Status VerifyOn(const std::string& backend, const std::string& entry) {
  return Guard([&] { Verify(formats::ReadProgram(kLoop, "p.hlo", entry), {Literal::R0(0.0F)}, {.backend = backend}); });
}

TEST(Verify, AcceptsWhatIsRight) {
  backends::RegisterBuiltins();
  EXPECT_EQ(VerifyOn("interpreter", "main").message(), "");
}

TEST(Verify, NamesTheFirstWrongOperationEvenInALoop) {
  static const FaultyBackend backend("always faulty", SIZE_MAX);
  EXPECT_EQ(VerifyOn("always faulty", "main").message(),
            "verification failed: p.hlo:8:3: sine giving f32[] differs from the interpreter: 1 of 1 elements differ; "
            "element 0 is 1, expected 0");
}

TEST(Verify, FindsFaultsThatOnlyTheWholeProgramHas) {
  static const FaultyBackend backend("faulty when fused", 1);
  EXPECT_THAT(VerifyOn("faulty when fused", "step").message(), HasSubstr("p.hlo:8:3: sine giving f32[] differs"));
}

}  // namespace
}  // namespace ingot::cli
