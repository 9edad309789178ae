file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(ingot_simulator STATIC ${sources})
ingot_unite(ingot_simulator)
# Optimized in every kind of build, with its loops over lanes in vectors. Nothing reads errno or the exception flags.
target_compile_options(ingot_simulator PRIVATE -O2 -ftree-vectorize -fno-math-errno -fno-trapping-math)
if(NOT CMAKE_CROSSCOMPILING)
  include(CheckSourceRuns)
  check_source_runs(CXX [[int main() { return !(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")); }]]
                    INGOT_HOST_HAS_AVX2)
endif()
if(INGOT_HOST_HAS_AVX2)
  target_compile_options(ingot_simulator PRIVATE -mavx2 -mfma)
endif()

# A program of its own, which need not wait for the compiler to be linked.
file(GLOB sources CONFIGURE_DEPENDS checks/*.cc)
add_executable(ingot_simulator_checks ${sources})
ingot_unite(ingot_simulator_checks)
target_compile_options(ingot_simulator_checks PRIVATE -O0)
target_compile_definitions(ingot_simulator_checks PRIVATE
                           INGOT_PTXAS="$<$<BOOL:${CUDAToolkit_FOUND}>:${CUDAToolkit_BIN_DIR}/ptxas>")
target_link_libraries(ingot_simulator_checks PRIVATE ingot_simulator GTest::gmock GTest::gtest_main)
add_test(NAME ptx_simulator COMMAND ingot_simulator_checks --gtest_brief=1)
