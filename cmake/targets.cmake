# ingot_component(NAME [DEPENDENCY...]) makes the static library ingot_NAME from the sources under this folder.
function(ingot_component name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  add_library(ingot_${name} STATIC ${sources})
  target_include_directories(ingot_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(ingot_${name} PUBLIC ${ARGN})
  set_property(GLOBAL APPEND PROPERTY INGOT_COMPONENTS ingot_${name})
endfunction()
