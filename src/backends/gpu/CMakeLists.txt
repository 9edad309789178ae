ingot_component(gpu ingot_linalg)
