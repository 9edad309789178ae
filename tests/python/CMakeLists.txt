add_test(NAME python COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh $<TARGET_FILE:ingot_pjrt>)
set_tests_properties(python PROPERTIES SKIP_RETURN_CODE 77)
