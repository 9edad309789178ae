ingot_component(client ingot_aot)

# libingot.so: the public API and everything behind it.
add_library(ingot_shared SHARED $<TARGET_OBJECTS:ingot_client>)
add_library(ingot::ingot ALIAS ingot_shared)
include(GNUInstallDirs)
target_include_directories(ingot_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(ingot_shared INTERFACE cxx_std_20)
target_link_libraries(ingot_shared PRIVATE ingot_aot)
target_link_options(ingot_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                                         LINKER:--gc-sections)
set_target_properties(ingot_shared PROPERTIES
  OUTPUT_NAME ingot
  EXPORT_NAME ingot
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ingot)
install(TARGETS ingot_shared EXPORT ingot LIBRARY COMPONENT library)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ingot TYPE INCLUDE COMPONENT library)
install(EXPORT ingot NAMESPACE ingot:: FILE ingot-targets.cmake DESTINATION ${package_folder} COMPONENT library)
file(RELATIVE_PATH package_to_programs ${CMAKE_INSTALL_FULL_LIBDIR}/cmake/ingot ${CMAKE_INSTALL_FULL_BINDIR})
configure_file(ingot-config.cmake.in ingot-config.cmake @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ingot-config.cmake ${PROJECT_SOURCE_DIR}/cmake/add_model.cmake
        DESTINATION ${package_folder} COMPONENT library)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(ingot-config-version.cmake COMPATIBILITY SameMinorVersion
                                 ARCH_INDEPENDENT)  # a build for wasm32 needs only the program
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ingot-config-version.cmake DESTINATION ${package_folder} COMPONENT library)

# Paths are relative to the file, so that `cmake --install --prefix` works.
file(RELATIVE_PATH pkgconfig_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(ingot.pc.in ingot.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ingot.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT library)
