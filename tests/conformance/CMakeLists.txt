foreach(backend interpreter cpu)
  add_test(NAME stablehlo_${backend} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/stablehlo.sh $<TARGET_FILE:ingot_command> ${backend})
  set_tests_properties(stablehlo_${backend} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()

add_test(NAME gradients COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/gradients.sh $<TARGET_FILE:ingot_command>)
set_tests_properties(gradients PROPERTIES SKIP_RETURN_CODE 77)

# A sample, since PoCL takes a tenth of a second to compile each kernel.
if(TARGET ingot_opencl)
  add_test(NAME stablehlo_opencl COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/stablehlo.sh $<TARGET_FILE:ingot_command> opencl 16)
  set_tests_properties(stablehlo_opencl PROPERTIES SKIP_RETURN_CODE 77)
endif()
