# The wheel, the Debian packages and the tarball.
if(SKBUILD)
  install(TARGETS ingot_pjrt DESTINATION ingot COMPONENT python)
  install(TARGETS ingot_command DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
endif()

include(GNUInstallDirs)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md LICENSE NOTICE DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT program)
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT program PATTERN __pycache__ EXCLUDE)

set(CPACK_GENERATOR DEB)  # scripts/build-portable.sh asks for the tarball
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME ingot-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The Ingot project")
set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/cmake/package_kinds.cmake)
set(CPACK_STRIP_FILES ON)
set(CPACK_THREADS 0)

# The service is a package of its own, so that only its users need gRPC.
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENT_PROGRAM_GROUP core)
set(CPACK_COMPONENT_LIBRARY_GROUP core)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_CORE_PACKAGE_NAME ingot)
set(CPACK_DEBIAN_CORE_PACKAGE_SUGGESTS "ingot-service, ocl-icd-libopencl1")
set(CPACK_DEBIAN_CORE_DESCRIPTION "The ingot command, and the C++ library with its headers and CMake package.")
set(CPACK_DEBIAN_SERVICE_PACKAGE_DEPENDS "ingot (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_SERVICE_DESCRIPTION "The gRPC server behind 'ingot serve', and the library of remote clients.")
include(CPack)
