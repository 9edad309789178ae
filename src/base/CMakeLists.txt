ingot_component(base fmt::fmt)
