# Compiles each folder of a target's sources as one unit. Most of a small file's time goes to the standard library's
# templates, so this is three times as fast. In return, private names must be unique within a folder.
function(ingot_unite target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${INGOT_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
endfunction()

# ingot_component(NAME [DEPENDENCY...]) makes the static library ingot_NAME from the sources under this folder, apart
# from a main.cc.
function(ingot_component name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(ingot_${name} STATIC ${sources})
  ingot_unite(ingot_${name})
  target_include_directories(ingot_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(ingot_${name} PUBLIC ${ARGN})
  set_property(GLOBAL APPEND PROPERTY INGOT_COMPONENTS ingot_${name})
endfunction()

# ingot_embed(TARGET FILE...) gives the target's sources NAME.inc for each text file: its content as a string literal.
function(ingot_embed target)
  foreach(path IN LISTS ARGN)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(READ ${path} text)
    cmake_path(GET path FILENAME name)
    file(CONFIGURE OUTPUT ${name}.inc CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
  endforeach()
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()
