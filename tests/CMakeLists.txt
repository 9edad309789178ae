find_package(GTest REQUIRED)

# One program for all unit tests, because linking LLVM is the slow step.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cc support/*.cc)
list(FILTER sources EXCLUDE REGEX "/tests/service/")
get_property(components GLOBAL PROPERTY INGOT_COMPONENTS)
add_executable(ingot_tests ${sources})
target_include_directories(ingot_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(ingot_tests PRIVATE -O0)
target_link_libraries(ingot_tests PRIVATE ${components} GTest::gmock GTest::gtest_main)
add_test(NAME unit COMMAND ingot_tests --gtest_brief=1)

# These run the tools under tests/aot.
set_property(SOURCE support/linked.cc aot/application_test.cc PROPERTY COMPILE_DEFINITIONS
             INGOT_SOURCE_DIR="${PROJECT_SOURCE_DIR}" INGOT_COMMAND="${PROJECT_BINARY_DIR}/ingot")

# For the tests of the formats and of the command line.
add_dependencies(ingot_tests ingot_command)
list(FILTER sources INCLUDE REGEX "/tests/(cli|formats)/")
set_property(SOURCE ${sources} PROPERTY COMPILE_DEFINITIONS
             INGOT_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data" INGOT_COMMAND="${PROJECT_BINARY_DIR}/ingot")

add_subdirectory(client_stress)
add_subdirectory(gpu)
add_subdirectory(package)
add_subdirectory(python)
add_subdirectory(random_programs)
if(TARGET ingot_serve)
  add_subdirectory(service)
endif()
