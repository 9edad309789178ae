find_package(CLI11 2 REQUIRED)

# Everything but main() is a library, which the tests link too.
ingot_component(cli ingot_client ingot_report ingot_transforms)

add_executable(ingot_command main.cc)
set_target_properties(ingot_command PROPERTIES OUTPUT_NAME ingot RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
ingot_embed(ingot_command completion/ingot.bash completion/ingot.fish completion/ingot.zsh)
# The argument parser runs once, and optimizing it is a tenth of the whole build.
target_compile_options(ingot_command PRIVATE -O0)
target_link_libraries(ingot_command PRIVATE ingot_cli CLI11::CLI11)
# Relocating the tables of LLVM's four code generators would take a quarter of a small program's whole run.
if(NOT INGOT_SANITIZERS)
  target_link_options(ingot_command PRIVATE -no-pie)
endif()
install(TARGETS ingot_command COMPONENT program)
install(FILES completion/ingot.bash RENAME ingot DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions COMPONENT program)
install(FILES completion/ingot.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d COMPONENT program)
install(FILES completion/ingot.zsh RENAME _ingot DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions COMPONENT program)
add_executable(ingot::command ALIAS ingot_command)
include(${PROJECT_SOURCE_DIR}/cmake/add_model.cmake)
