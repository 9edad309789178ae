cmake_minimum_required(VERSION 3.25)
project(ingot VERSION 0.1.0 DESCRIPTION "An optimizing compiler for linear algebra" LANGUAGES C CXX)

option(INGOT_BUILD_TESTS "Build the tests" OFF)
option(INGOT_BUILD_FUZZERS "Build the libFuzzer targets of the parsers; needs Clang" OFF)
option(INGOT_WERROR "Treat warnings as errors" OFF)
set(INGOT_SANITIZERS "" CACHE STRING "What to pass to -fsanitize, such as address,undefined")

include(cmake/toolchain.cmake)
include(cmake/targets.cmake)

find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

# In dependency order: a folder uses only those before it.
foreach(folder base ir formats interpreter kernel passes plan codegen runtime schedule backends aot client service cli gloo pjrt)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/src/${folder}/CMakeLists.txt)
    add_subdirectory(src/${folder})
  endif()
endforeach()

if(SKBUILD)
  include(cmake/wheel.cmake)
endif()
if(INGOT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(tests/conformance)
  add_subdirectory(tools)
endif()
if(INGOT_BUILD_FUZZERS)
  add_subdirectory(tests/parser_fuzzers)
endif()
