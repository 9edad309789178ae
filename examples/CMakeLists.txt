# A project of its own, which uses the installed library:
#   cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build-examples
cmake_minimum_required(VERSION 3.25)
project(ingot_examples LANGUAGES CXX)

if(NOT TARGET ingot::ingot)
  find_package(ingot REQUIRED)
endif()
find_package(Threads REQUIRED)

foreach(example axpy call_overhead planck siphash train_in_loop)
  add_executable(${example} ${example}.cc)
  target_link_libraries(${example} PRIVATE ingot::ingot Threads::Threads)
endforeach()
