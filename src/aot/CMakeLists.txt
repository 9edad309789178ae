ingot_component(aot ingot_backends)

# The program carries the thread pool's header, so that it can write it out wherever it is installed.
ingot_embed(ingot_aot ${PROJECT_SOURCE_DIR}/include/ingot/ingot_pool.h)
