# A project of its own, which uses the installed library:
#   cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build-examples
cmake_minimum_required(VERSION 3.25)
project(ingot_examples LANGUAGES C CXX)

if(NOT TARGET ingot::ingot)
  find_package(ingot REQUIRED)
endif()
find_package(Threads REQUIRED)

foreach(example axpy call_overhead kalman_filter planck predictive_control siphash train_in_loop)
  add_executable(${example} ${example}.cc)
  target_link_libraries(${example} PRIVATE ingot::ingot Threads::Threads)
endforeach()

# This one needs nothing of Ingot when it runs.
ingot_add_model(p3_to_srgb PROGRAM wide_color/p3_to_srgb.hlo THREADS 1)
add_executable(wide_color wide_color/convert.c)
target_link_libraries(wide_color PRIVATE p3_to_srgb)
