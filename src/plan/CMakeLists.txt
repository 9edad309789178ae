ingot_component(plan ingot_kernel)
