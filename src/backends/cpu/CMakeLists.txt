ingot_component(cpu ingot_linalg ingot_codegen)
