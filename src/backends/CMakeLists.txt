add_subdirectory(cpu)
add_subdirectory(interpreter)

add_library(ingot_backends STATIC builtin.cc)
target_link_libraries(ingot_backends PUBLIC ingot_cpu ingot_interpreter_backend)
set_property(GLOBAL APPEND PROPERTY INGOT_COMPONENTS ingot_backends)
