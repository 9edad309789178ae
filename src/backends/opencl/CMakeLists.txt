# Only the headers are needed: the loader is opened at run time.
ingot_component(opencl ingot_gpu)
target_include_directories(ingot_opencl SYSTEM PRIVATE ${INGOT_OPENCL_HEADERS})
