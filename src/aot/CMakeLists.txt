ingot_component(aot ingot_backends)

# The program carries the thread pool's header, so that it can write it out wherever it is installed.
set(pool_header ${PROJECT_SOURCE_DIR}/include/ingot/ingot_pool.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pool_header})
file(READ ${pool_header} pool_text)
file(CONFIGURE OUTPUT pool_header.inc CONTENT "R\"header(@pool_text@)header\"\n" @ONLY)
target_include_directories(ingot_aot PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
