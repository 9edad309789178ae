ingot_component(ir ingot_base)
