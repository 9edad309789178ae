# libingot_gloo.so: a library of its own, which the plugin opens only when it has several processes. So nothing else
# needs Gloo, at build time or at run time.
find_path(INGOT_GLOO_HEADERS gloo/transport/tcp/device.h)
find_library(INGOT_GLOO_LIBRARY gloo)
if(NOT INGOT_GLOO_HEADERS OR NOT INGOT_GLOO_LIBRARY)
  message(STATUS "Gloo was not found, so JAX programs will run in one process only")
  return()
endif()

add_library(ingot_gloo MODULE network.cc)
target_include_directories(ingot_gloo PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_include_directories(ingot_gloo SYSTEM PRIVATE ${INGOT_GLOO_HEADERS})
target_link_libraries(ingot_gloo PRIVATE ${INGOT_GLOO_LIBRARY} Threads::Threads)
set_target_properties(ingot_gloo PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
