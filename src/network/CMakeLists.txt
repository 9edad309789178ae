find_path(INGOT_ASIO asio.hpp REQUIRED)
ingot_component(network ingot_base Threads::Threads)
target_include_directories(ingot_network SYSTEM PRIVATE ${INGOT_ASIO})
# Its time is the kernel's, and optimizing Asio's headers further would only slow the build.
target_compile_options(ingot_network PRIVATE -O1)
