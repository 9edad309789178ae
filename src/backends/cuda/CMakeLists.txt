ingot_component(cuda ingot_gpu ingot_codegen)
