// `ingot compile` and its output, as an application uses them.
#include <gmock/gmock.h>

#include "ingot/ingot.h"
#include "support/errors.h"
#include "support/folder.h"

namespace ingot {
namespace {

using ::testing::HasSubstr;

constexpr const char* kStrict = " -Wall -Wextra -Werror -pedantic ";

constexpr const char* kAxpy = R"mlir(
  func.func @main(%a: tensor<f32> loc("class"), %x: tensor<8xf32> loc("*/ ?)mlir"
                              R"mlir(?/ \\"), %y: tensor<8xf32> loc("p['y']"))
      -> tensor<8xf32> {
    %0 = stablehlo.broadcast_in_dim %a, dims = [] : (tensor<f32>) -> tensor<8xf32>
    %1 = stablehlo.multiply %0, %x : tensor<8xf32>
    %2 = stablehlo.add %1, %y : tensor<8xf32>
    return %2 : tensor<8xf32>
  })mlir";

class ApplicationTest : public ::testing::Test {
 protected:
  void SetUp() override { folder_.Write("axpy.mlir", kAxpy); }
  std::string Compile(const std::string& arguments) const {
    return folder_.Run("'" INGOT_COMMAND "' compile " + arguments);
  }
  // Builds main.c with the objects for a target, and runs it.
  std::string BuildAndRun(const std::string& target, const std::string& objects) const {
    return folder_.Run(fmt::format("'{0}' link '{1}' main -std=c99 {2} main.c {3} && '{0}' run '{1}' ./main",
                                   INGOT_SOURCE_DIR "/tests/aot/toolchain.sh", target, kStrict, objects));
  }

  testing::Folder folder_;
};

TEST_F(ApplicationTest, TheCallersFloatingPointModeIsIgnoredAndKept) {
  folder_.Write("p.mlir", R"(
    func.func @main(%x: tensor<1000000xf32>) -> tensor<1000000xf32> {
      %half = stablehlo.constant dense<0.5> : tensor<1000000xf32>
      %y = stablehlo.multiply %x, %half : tensor<1000000xf32>
      return %y : tensor<1000000xf32>
    })");
  folder_.Write("main.c", R"(#include <stdio.h>
    #include "m.h"
    #include "ingot_pool.h"
    static char scratch[M_SCRATCH_BYTES + 1] __attribute__((aligned(64)));
    static uint32_t x[1000000], y[1000000];
    int main(void) {
      const void* args[] = {x};
      void* results[] = {y};
      int flushed = 0;
      volatile float tiny = 1e-40f;
    #ifdef __aarch64__
      __asm__ volatile("msr fpcr, %0" : : "r"(1ul << 24));
    #else
      __builtin_ia32_ldmxcsr(0x9FC0);
    #endif
      for (int i = 0; i < 1000000; ++i) x[i] = 1024;
      if (m_run(args, results, scratch, ingot_pool_create(2)) != 0) return 1;
      for (int i = 0; i < 1000000; ++i) flushed += y[i] != 512;
      printf("%d %d", flushed, tiny * 0.5f == 0);
      return 0;
    }
)");
  for (const std::string target : {"", "aarch64-linux-gnu"}) {
    Compile("p.mlir --threads 2 --pool-header -o m --target '" + target + "'");
    EXPECT_EQ(BuildAndRun(target, "m.o"), "0 1");
    Compile("p.mlir --threads 2 --pool-header --fast-math -o m --target '" + target + "'");
    EXPECT_EQ(BuildAndRun(target, "m.o"), "1000000 1");
  }
}

TEST_F(ApplicationTest, EntriesShareAFileOfWeightsAndUpdateStateInPlace) {
  folder_.Write("p.mlir", R"(
    func.func @add(%state: tensor<3xi32> {tf.aliasing_output = 0 : i32}) -> (tensor<3xi32> {jax.result_info = "result['sum']"}) {
      %w = stablehlo.constant dense<[100, 200, 300]> : tensor<3xi32>
      %r = stablehlo.reverse %state, dims = [0] : tensor<3xi32>
      %s = stablehlo.add %r, %w : tensor<3xi32>
      return %s : tensor<3xi32>
    }
    func.func @pick(%i: tensor<i32>) -> tensor<1xi32> {
      %w = stablehlo.constant dense<[7, 8, 9]> : tensor<3xi32>
      %s = stablehlo.dynamic_slice %w, %i, sizes = [1] : (tensor<3xi32>, tensor<i32>) -> tensor<1xi32>
      return %s : tensor<1xi32>
    })");
  folder_.Write("main.c", R"(#include <stdio.h>
    #include "m.h"
    static char scratch[M_SCRATCH_BYTES] __attribute__((aligned(64))), copy[M_WEIGHTS_BYTES] __attribute__((aligned(64)));
    int main(void) {
      const m_weights* weights;
      int32_t state[] = {1, 2, 3}, one = 1, picked;
      const void *args[] = {state}, *index[] = {&one};
      void *results[] = {state}, *found[] = {&picked};
      printf("%d %d ", m_map_weights("missing", &weights), m_map_weights("main.c", &weights));
      printf("%d ", m_add_run(weights, args, results, scratch, NULL));
      if (m_map_weights("m.weights", &weights) || m_add_run(weights, args, results, scratch, NULL) ||
          m_pick_run(weights, index, found, scratch, NULL)) return 1;
      printf("%d %d %d %d ", state[0], state[1], state[2], picked);
      for (size_t i = 0; i < sizeof copy; ++i) copy[i] = ((const char*)weights)[i];
      printf("%d %d", m_check_weights(copy, sizeof copy), m_check_weights(copy, sizeof copy - 64));
      for (size_t i = 0; i < sizeof copy; copy[i++] ^= 16) {
        copy[i] ^= 16;
        if (m_check_weights(copy, sizeof copy) == 0) return 2;
      }
      m_unmap_weights(weights);
      return 0;
    }
)");
  for (const std::string target : {"", "aarch64-linux-gnu"}) {
    Compile("p.mlir --entry add --entry pick --separate-weights -o m --target '" + target + "'");
    EXPECT_EQ(BuildAndRun(target, "m.o"), "-2 -3 -3 103 202 301 8 0 -4");
  }
  EXPECT_THAT(folder_.Read("m.h"), HasSubstr("results[0]: ['sum'], s32[3]; may be args[0]"));
  folder_.Write("main.cc", "#include \"m.h\"\nint f(int32_t* x) { return m_model(nullptr).run_add(x, x); }");
  folder_.Run(fmt::format("c++ -std=c++11 {} -c main.cc", kStrict));
}

TEST_F(ApplicationTest, AnArmObjectNeedsOnlyTheExtensionsThatItUses) {
  folder_.Write("bytes.hlo",
                "ENTRY e { a = s8[32,64] parameter(0)\n d = s32[32,32] dot(a, a), lhs_contracting_dims={1}, "
                "rhs_contracting_dims={1} }");
  Compile("bytes.hlo axpy.mlir -o both --target aarch64-linux-gnu --cpu neoverse-v1");
  Compile("axpy.mlir -o plain --target aarch64-linux-gnu --cpu neoverse-v1");
  folder_.Write("main.c", R"(#include <stdio.h>
    #include "both.h"
    #include "plain.h"
    int main(void) { return printf("%d %d %d", both_supported(), plain_supported(), BOTH_AXPY_ARG_COUNT) < 0; }
)");
  EXPECT_EQ(BuildAndRun("aarch64-linux-gnu", "both.o plain.o"), "1 1 3");
  EXPECT_EQ(folder_.Run("qemu-aarch64 -cpu cortex-a76 ./main"), "0 1 3");
}

TEST_F(ApplicationTest, CustomCallsKeepTheirAliasesAndSettings) {
  const std::string call = R"(stablehlo.custom_call @scale(%x) {{mhlo.backend_config = {{factor = {}.0 : f32}},
      output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [], operand_index = 0,
      operand_tuple_indices = []>]}} : (tensor<f32>) -> tensor<f32>)";
  folder_.Write("p.mlir",
                fmt::format("func.func @main(%x: tensor<f32>) -> (tensor<f32>, tensor<f32>) {{\n%a = {}\n%b = {}\n"
                            "return %a, %b : tensor<f32>, tensor<f32> }}",
                            fmt::format(fmt::runtime(call), 2), fmt::format(fmt::runtime(call), 3)));
  folder_.Write("p.hlo", R"(ENTRY e { x = f32[] parameter(0)
    a = f32[] custom-call(x), custom_call_target="scale", backend_config={factor = 2}, output_to_operand_aliasing={{}: (0, {})}
    b = f32[] custom-call(x), custom_call_target="scale", backend_config={factor = 3}, output_to_operand_aliasing={{}: (0, {})}
    t = (f32[], f32[]) tuple(a, b) })");
  folder_.Write("main.c", R"(
    #include <stdio.h>
    #include "m.h"
    int m_call_scale(void* s, const void* const* in, void* const* out) { (void)s; *(float*)out[0] *= 2; return in[0] != out[0]; }
    int m_call_scale_2(void* s, const void* const* in, void* const* out) { (void)s; *(float*)out[0] *= 3; return in[0] != out[0]; }
    int main(void) {
      static char scratch[M_SCRATCH_BYTES] __attribute__((aligned(64)));
      float x = 5, a = 0, b = 0;
      const void* args[] = {&x};
      void* results[] = {&a, &b};
      const int status = m_run(args, results, scratch, NULL);
      printf("%d %g %g %g", status, x, a, b);
      return 0;
    })");
  for (const std::string program : {"p.mlir", "p.hlo"}) {
    Compile(program + " -o m");
    EXPECT_THAT(folder_.Run("cat m.h"), ::testing::ContainsRegex("result 0 is operand 0, settings .*factor = 3"));
    EXPECT_EQ(BuildAndRun("", "m.o"), "0 5 10 15");
  }
}

TEST_F(ApplicationTest, TwoModelsLinkIntoOneProgramInCAndInCpp) {
  Compile("axpy.mlir -o 2-in.1");
  Compile("axpy.mlir -o out/int --pool-header --threads 2");
  folder_.Write("main.c", R"(
    #include <stdio.h>
    #include "2-in.1.h"
    #include "out/ingot_pool.h"
    #include "out/int.h"
    int main(void) {
      float a = 2, x[8] = {1, 2}, y[8] = {10, 20}, z[INT_RESULT0_BYTES / sizeof(float)];
      const void* args[INT_ARG_COUNT] = {&a, x, y};
      void* results[] = {z};
      ingot_pool* pool = ingot_pool_create(INT_MAX_THREADS);
      if (!int_supported() || int_run(args, results, NULL, pool) != 0) return 1;
      ingot_pool_destroy(pool);
    #ifdef __cplusplus
      if (model_2_in_1_model().run(&a, z, y, x) != 0) return 1;
    #else
      args[1] = z, results[0] = x;
      if (model_2_in_1_run(args, results, NULL, NULL) != 0) return 1;
    #endif
      printf("%g %g", x[0], x[1]);
    })");
  EXPECT_EQ(BuildAndRun("", "2-in.1.o out/int.o"), "34 68");
  EXPECT_EQ(folder_.Run(fmt::format("c++ -std=c++11 {} -x c++ main.c -x none 2-in.1.o out/int.o && ./a.out", kStrict)),
            "34 68");
  EXPECT_LE(folder_.Read("out/int.o").size(), 4096);
}

TEST_F(ApplicationTest, TheObjectIsPositionIndependentAndHasNoWritableData) {
  Compile(INGOT_SOURCE_DIR "/examples/classifier.mlir -o net");
  folder_.Run("cc -shared -Wl,-z,text -Wl,--no-undefined net.o -lm -o net.so");
  EXPECT_EQ(folder_.Run("nm -g --defined-only -j net.o"), "net_run\nnet_supported\n");
  EXPECT_EQ(folder_.Run("size net.o | awk 'NR == 2 {print $2, $3}'"), "0 0\n");
}

TEST_F(ApplicationTest, TheSupportTestKnowsOlderProcessors) {
  folder_.Write("main.c", "int m_supported(void);\nint main(void) { return !m_supported(); }\n");
  const auto runs = [&](const std::string& cpu, const std::string& emulated) {
    Compile("axpy.mlir -o m --target x86_64-linux-gnu --cpu " + cpu);
    return folder_.Run("cc main.c m.o && qemu-x86_64 -cpu " + emulated + " a.out 2>/dev/null; echo $?");
  };
  EXPECT_EQ(runs("baseline", "core2duo"), "0\n");
  EXPECT_EQ(runs("avx2", "core2duo"), "1\n");
  EXPECT_EQ(runs("avx2", "Haswell"), "0\n");
  EXPECT_EQ(runs("avx512", "Haswell"), "1\n");
}

TEST_F(ApplicationTest, TheApplicationSuppliesFeedsTracesAndCustomCalls) {
  ComputationBuilder b(nullptr, "talk");
  const Shape pair = ShapeUtil::MakeShape(S32, {2});
  const auto fed = b.Infeed(pair);
  b.Trace("got it", fed);
  b.Outfeed(b.CustomCallOp("mix.up", {fed, b.Neg(fed)}, pair));
  b.RngUniform(b.ConstantR0<int32>(0), b.ConstantR0<int32>(1000000), ShapeUtil::MakeShape(S32, {}));
  const auto computation = b.Build().ConsumeValueOrDie();
  folder_.Write("main.c", R"(
    #include <stdio.h>
    #include "talk.h"
    #define AT(list, i) ((int32_t*)list[i])
    static int64_t scratch[TALK_SCRATCH_BYTES / 8] __attribute__((aligned(64)));
    static int feeds;
    int talk_infeed(void* s, const void* const* in, void* const* out) {
      AT(out, 0)[0] = 3, AT(out, 0)[1] = 4;
      return (void)in, s == scratch && ++feeds <= 2 ? 0 : 77;
    }
    int talk_trace_got_it(void* s, const void* const* in, void* const* out) {
      return (void)s, (void)out, printf("trace %d, ", AT(in, 0)[1]) < 0;
    }
    int talk_call_mix_up(void* s, const void* const* in, void* const* out) {
      AT(out, 0)[0] = AT(in, 0)[0], AT(out, 0)[1] = AT(in, 1)[1];
      return (void)s, 0;
    }
    int talk_outfeed(void* s, const void* const* in, void* const* out) {
      return (void)s, (void)out, printf("out %d %d, ", AT(in, 0)[0], AT(in, 0)[1]) < 0;
    }
    int main(void) {
      uint64_t states[4][2] = {{7, 0}};
      int32_t drawn[3];
      for (int i = 0; i < 3; ++i) {
        const void* args[] = {states[i]};
        void* results[] = {&drawn[i], states[i + 1]};
        printf("%d; ", talk_run(args, results, scratch, NULL));
      }
      return drawn[0] == drawn[1] || talk_run(NULL, NULL, NULL, NULL) != -1;
    }
)");
  for (const char* target : {"", "wasm32-wasi"}) {
    ASSERT_EQ(CompileAheadOfTime(*computation, folder_ / "talk", {.target = target}).message(), "");
    EXPECT_EQ(BuildAndRun(target, "talk.o"), "trace 4, out 3 -4, 0; trace 4, out 3 -4, 0; 77; ");
  }
}

TEST_F(ApplicationTest, AProgramFilesCustomCallIsDeclared) {
  const auto write = [&](const std::string& call) {
    folder_.Write("call.mlir", "func.func @main(%x: tensor<2x3xf32>) -> tensor<f32> {\n %0 = stablehlo.custom_call " +
                                   call + " : (tensor<2x3xf32>) -> tensor<f32>\n return %0 : tensor<f32>\n}");
  };
  write("@mine(%x)");
  Compile("call.mlir -o m");
  EXPECT_THAT(folder_.Read("m.h"), HasSubstr("operands (f32[2,3]), results (f32[]) */\nint m_call_mine("));
  write("@mine(%x) {operand_layouts = [dense<[0, 1]> : tensor<2xindex>]}");
  EXPECT_REFUSED(Compile("call.mlir -o m"), "not row-major");
  write("@lapack_sgetrf(%x)");
  EXPECT_REFUSED(Compile("call.mlir -o m"), "platform 'ingot'");
}

TEST_F(ApplicationTest, ACallThatDoesNothingNeedsNoFunction) {
  folder_.Write("sink.mlir",
                "func.func @main(%x: tensor<f32>) -> tensor<f32> {\n stablehlo.custom_call @dce_sink(%x) "
                "{has_side_effect = true} : (tensor<f32>) -> ()\n return %x : tensor<f32>\n}");
  Compile("sink.mlir -o m");
  folder_.Write(
      "main.c",
      "#include \"m.h\"\nstatic _Alignas(64) char scratch[M_SCRATCH_BYTES];\nint main(void) { float x = 3, y = 0; "
      "return m_run((const void*[]){&x}, (void*[]){&y}, scratch, 0) != 0 || y != 3; }");
  EXPECT_EQ(folder_.Run("cc main.c m.o -lm && ./a.out"), "");
}

TEST_F(ApplicationTest, WeightsLeaveTheArgumentsByName) {
  folder_.Write(
      "one.hlo",
      "ENTRY e {\n z = f32[] parameter(0), name=\"p.z.bias\"\n ROOT b = f32[3] parameter(1), name=\"p.bias\"\n}");
  const std::string weights = " --weights " INGOT_SOURCE_DIR "/tests/data/arrays/named.safetensors";
  EXPECT_THAT(Compile("one.hlo -o m" + weights), HasSubstr("match no parameter, and are left out: 'x'"));
  EXPECT_THAT(folder_.Read("m.h"), HasSubstr("M_ARG_COUNT 1\n#define M_ARG0_BYTES 4 /* args[0]: p.z.bias, f32[] */"));
  folder_.Write("one.hlo", "ENTRY e {\n ROOT b = f32[4] parameter(0), name=\"bias\"\n}");
  EXPECT_REFUSED(Compile("one.hlo -o m" + weights), "is f32[3], but parameter 0 (bias) is f32[4]");
}

TEST_F(ApplicationTest, AFailedCompileLeavesEarlierFiles) {
  Compile("axpy.mlir -o out/m");
  const std::string before = folder_.Run("cksum out/*");
  folder_.Write("bad.mlir", "func.func @main( {");
  for (const char* arguments : {"bad.mlir", "axpy.mlir --cpu nonsense", "axpy.mlir --weights missing.npz"}) {
    EXPECT_REFUSED(Compile(arguments + std::string(" -o out/m")), "ingot: ");
    EXPECT_EQ(folder_.Run("cksum out/*"), before);
  }
  // The last of three files cannot be written.
  folder_.Run("mkdir out/ingot_pool.h");
  EXPECT_REFUSED(Compile("axpy.mlir -o out/m --target wasm32 --pool-header"), "it is a folder");
  EXPECT_EQ(folder_.Run("rmdir out/ingot_pool.h && cksum out/*"), before);
}

}  // namespace
}  // namespace ingot
