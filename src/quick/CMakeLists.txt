if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")  # where Xbyak does not compile, and no code of its could run
  add_library(ingot_quick INTERFACE)
  return()
endif()
find_path(XBYAK_INCLUDE_DIR xbyak/xbyak.h REQUIRED)
ingot_component(quick ingot_kernel)
target_include_directories(ingot_quick SYSTEM PRIVATE ${XBYAK_INCLUDE_DIR})
