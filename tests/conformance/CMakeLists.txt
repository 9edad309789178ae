foreach(backend interpreter cpu)
  add_test(NAME stablehlo_${backend} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/stablehlo.sh $<TARGET_FILE:ingot_command> ${backend})
  set_tests_properties(stablehlo_${backend} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
