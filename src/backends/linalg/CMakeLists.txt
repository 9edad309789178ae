ingot_component(linalg ingot_emit)
