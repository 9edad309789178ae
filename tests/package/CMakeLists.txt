# Uses Ingot as a user does: installed, from outside the source tree.
foreach(part examples released specification)
  add_test(NAME package_${part}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${part} ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
  set_tests_properties(package_${part} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT CXX=${CMAKE_CXX_COMPILER})
  if(INGOT_SANITIZERS)
    set_property(TEST package_${part} APPEND PROPERTY ENVIRONMENT CXXFLAGS=-fsanitize=${INGOT_SANITIZERS})
  endif()
endforeach()

# Listed here too, without being built, so that the linters see them.
add_subdirectory(${PROJECT_SOURCE_DIR}/examples ${PROJECT_BINARY_DIR}/examples EXCLUDE_FROM_ALL)
