add_subdirectory(interpreter)

add_library(ingot_backends STATIC builtin.cc)
target_link_libraries(ingot_backends PUBLIC ingot_interpreter_backend)
set_property(GLOBAL APPEND PROPERTY INGOT_COMPONENTS ingot_backends)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/cpu/CMakeLists.txt)
  add_subdirectory(cpu)
  target_link_libraries(ingot_backends PUBLIC ingot_cpu)
  target_compile_definitions(ingot_backends PRIVATE INGOT_HAVE_CPU)
endif()
