ingot_component(interpreter ingot_ir)
