# What the Python wheel holds. Its binaries carry fmt inside, as they do LLVM and zstd.
add_library(ingot_own_fmt OBJECT cmake/wheel_fmt.cc)
target_link_libraries(ingot_own_fmt PRIVATE fmt::fmt-header-only)
foreach(target ingot_pjrt ingot_command)
  target_link_libraries(${target} PRIVATE ingot_own_fmt)
endforeach()

install(TARGETS ingot_pjrt DESTINATION ingot COMPONENT python)
install(TARGETS ingot_command DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
if(TARGET ingot_gloo)
  install(TARGETS ingot_gloo DESTINATION ingot COMPONENT python)
endif()
