ingot_component(kernel ingot_ir)
