#include "trial.h"

#include <cstdio>
#include <cstring>

namespace simulator {
namespace {

constexpr const char* kHead = R"(.version 7.8
.target sm_90
.address_size 64
.extern .shared .align 16 .b8 dynamic[];
.const .align 4 .u32 table[3] = {10, 20, 30};
.visible .entry trial(.param .u64 data) {
  .reg .b32 %a, %b, %c, %d, %e, %f, %g, %h, %t, %group, %cells, %own;
  .reg .b64 %x, %y, %z, %data, %mine;
  .reg .b16 %i, %j;
  .reg .pred %p, %q;
  .shared .align 16 .b8 cells[4096];
  mov.u32 %t, %tid.x; mov.u32 %group, %ctaid.x;
  ld.param.u64 %data, [data]; cvta.to.global.u64 %data, %data; mad.wide.u32 %mine, %t, 4, %data;
  mov.u32 %cells, cells; mad.lo.u32 %own, %t, 4, %cells;
)";

void ExpectToAssemble(const std::string& ptx) {
  if (std::string_view(INGOT_PTXAS).empty()) return;
  const char* command = "f=$(mktemp) && cat >\"$f\" && '" INGOT_PTXAS
                        "' -arch=sm_90 \"$f\" -o \"$f.o\"; s=$?; rm -f \"$f\" \"$f.o\"; exit $s";
  FILE* assembler = popen(command, "w");
  ASSERT_NE(assembler, nullptr);
  std::fputs(ptx.c_str(), assembler);
  EXPECT_EQ(pclose(assembler), 0) << ptx;
}

}  // namespace

std::string Trial::Run(const std::string& lines) {
  const std::string ptx = kHead + lines + "\n}\n";
  ExpectToAssemble(ptx);
  Memory memory;
  const uint64_t data = memory.Allocate(4 * words.size());
  std::memcpy(memory.Near(data)->bytes.data(), words.data(), 4 * words.size());
  Launch launch = {
      {groups, 1, 1}, {threads, 1, 1}, dynamic_shared_bytes, std::vector<std::byte>(sizeof(data)), checks_races};
  std::memcpy(launch.parameters.data(), &data, sizeof(data));
  try {
    const Module module(ptx, memory);
    counters = simulator::Run(*module.Find("trial"), launch, memory);
  } catch (const Fault& fault) {
    return fault.what();
  }
  std::memcpy(words.data(), memory.Near(data)->bytes.data(), 4 * words.size());
  return "";
}

std::vector<uint32_t> LanesAfter(const std::string& lines) {
  Trial trial{.words = std::vector<uint32_t>(kLanes)};
  EXPECT_EQ(trial.Run(lines + "\n st.global.u32 [%mine], %a;"), "");
  return trial.words;
}

}  // namespace simulator
