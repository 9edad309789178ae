find_path(XBYAK_INCLUDE_DIR xbyak/xbyak.h REQUIRED)
ingot_component(quick ingot_kernel)
target_include_directories(ingot_quick SYSTEM PRIVATE ${XBYAK_INCLUDE_DIR})
