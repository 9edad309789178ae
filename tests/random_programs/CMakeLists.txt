file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(ingot_random_programs ${sources} ../support/compare.cc ../support/linked.cc ../support/oracle.cc
                                     ../support/random_data.cc)
set_property(SOURCE ../support/linked.cc PROPERTY COMPILE_DEFINITIONS INGOT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_include_directories(ingot_random_programs PRIVATE ..)
target_compile_options(ingot_random_programs PRIVATE -O1)
target_link_libraries(ingot_random_programs PRIVATE ingot_aot)
set_target_properties(ingot_random_programs PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_test(NAME random_programs COMMAND ingot_random_programs --count 500)
add_test(NAME random_decompositions COMMAND ingot_random_programs --count 2000 --backend decomposed)
foreach(target aarch64-linux-gnu wasm32-wasi)
  add_test(NAME random_${target} COMMAND ingot_random_programs --count 30 --backend frozen --target ${target})
endforeach()
