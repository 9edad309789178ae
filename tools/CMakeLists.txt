add_executable(measure_ulp measure_ulp.cc)
target_include_directories(measure_ulp PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(measure_ulp PRIVATE ingot_codegen ingot_interpreter)
