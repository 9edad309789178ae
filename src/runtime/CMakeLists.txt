ingot_component(runtime ingot_formats ingot_passes Threads::Threads)
