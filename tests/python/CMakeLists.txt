add_test(NAME python COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh $<TARGET_FILE:ingot_pjrt>)
set_tests_properties(python PROPERTIES SKIP_RETURN_CODE 77)

add_test(NAME devices COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh $<TARGET_FILE:ingot_pjrt> -s ${PROJECT_SOURCE_DIR}/tests/devices)
set_tests_properties(devices PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT INGOT_DEVICES=4)

add_test(NAME onnx COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh $<TARGET_FILE:ingot_pjrt> -s ${PROJECT_SOURCE_DIR}/tests/onnx)
set_tests_properties(onnx PROPERTIES SKIP_RETURN_CODE 77)

if(INGOT_SANITIZERS)  # Python lacks their runtime
  set_tests_properties(python devices onnx PROPERTIES DISABLED ON)
endif()
