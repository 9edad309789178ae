find_package(GTest REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)

add_library(ingot_courier MODULE driver/courier.c)
target_include_directories(ingot_courier PRIVATE ${PROJECT_SOURCE_DIR}/include)

set(command ${PROJECT_BINARY_DIR}/ingot)
if(CMAKE_CROSSCOMPILING_EMULATOR)
  file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/emulated-ingot
       CONTENT "#!/bin/sh\nexec ${CMAKE_CROSSCOMPILING_EMULATOR} '${command}' \"$@\"\n"
       FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  set(command ${PROJECT_BINARY_DIR}/emulated-ingot)
endif()

# One program for all unit tests, because linking LLVM is the slow step.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cc support/*.cc)
list(FILTER sources EXCLUDE REGEX "/tests/service/")
if(NOT TARGET ingot_network)
  list(FILTER sources EXCLUDE REGEX "/network_test")
endif()
get_property(components GLOBAL PROPERTY INGOT_COMPONENTS)
add_executable(ingot_tests ${sources})
target_include_directories(ingot_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(ingot_tests PRIVATE -O0)
target_link_libraries(ingot_tests PRIVATE ${components} Eigen3::Eigen GTest::gmock GTest::gtest_main)
target_compile_definitions(ingot_tests PRIVATE INGOT_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                               INGOT_COMMAND="${command}"
                                               INGOT_COURIER="$<TARGET_FILE:ingot_courier>")
ingot_unite(ingot_tests)
add_dependencies(ingot_tests ingot_command ingot_courier)
add_test(NAME unit COMMAND ingot_tests --gtest_brief=1)

# These use the built program as a person does, and need only Python's own library.
foreach(suite docs report terminal)
  add_test(NAME ${suite} COMMAND python3 -B -m unittest discover -v -s ${CMAKE_CURRENT_SOURCE_DIR}/${suite})
  set_tests_properties(${suite} PROPERTIES ENVIRONMENT INGOT_BUILD=${PROJECT_BINARY_DIR})
endforeach()
if(INGOT_SANITIZERS)  # they would need the sanitizer's runtime in programs that are not built with it
  set_tests_properties(docs PROPERTIES DISABLED ON)
endif()

add_executable(ingot_embedded_bench EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/embedded.cc)
target_compile_options(ingot_embedded_bench PRIVATE -O3 -march=native -ffp-contract=fast -DNDEBUG)
target_link_libraries(ingot_embedded_bench PRIVATE ingot::ingot Eigen3::Eigen)
set_target_properties(ingot_embedded_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_subdirectory(client_stress)
add_subdirectory(conformance)
add_subdirectory(gpu)
add_subdirectory(package)
add_subdirectory(random_programs)
if(TARGET ingot_pjrt)
  add_subdirectory(python)
endif()
if(TARGET ingot_serve)
  add_subdirectory(service)
endif()
