# libingot_pjrt.so: the PJRT plugin, and the few C functions that the Python package calls.
find_package(nlohmann_json 3 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(ingot_pjrt MODULE ${sources})
ingot_unite(ingot_pjrt)
target_link_libraries(ingot_pjrt PRIVATE ingot_aot ingot_network nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_link_options(ingot_pjrt PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                                       LINKER:--gc-sections)
set_target_properties(ingot_pjrt PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
