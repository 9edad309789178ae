# A program of its own, since the unit tests do without gRPC. It sits beside libingot_remote.so, to find that.
add_executable(ingot_service_tests client_test.cc limits_test.cc protocol_test.cc stress_test.cc support.cc)
ingot_unite(ingot_service_tests)
target_include_directories(ingot_service_tests PRIVATE ..)
target_compile_options(ingot_service_tests PRIVATE -O0)
target_compile_definitions(ingot_service_tests PRIVATE INGOT_BINARY_DIR="${PROJECT_BINARY_DIR}"
                                                       INGOT_TARGETS="$<TARGET_FILE:ingot_test_targets>")
target_link_libraries(ingot_service_tests PRIVATE ingot_client ingot_protocol GTest::gmock)
add_test(NAME service COMMAND ingot_service_tests --gtest_brief=1)

add_library(ingot_test_targets MODULE targets.cc)
add_dependencies(ingot_service_tests ingot_command ingot_remote ingot_serve ingot_test_targets)

add_executable(ingot_service_bench EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/service.cc)
target_link_libraries(ingot_service_bench PRIVATE ingot::ingot ingot_protocol)
add_dependencies(ingot_service_bench ingot_remote)
set_target_properties(ingot_service_tests ingot_service_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
