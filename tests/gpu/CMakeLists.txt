# Doubles of NVIDIA's libraries, built against the toolkit's headers where it is installed. Tests put their folder first
# on the library path.
find_package(CUDAToolkit QUIET)
add_subdirectory(simulator)
set(doubles "")
if(CUDAToolkit_FOUND)
  set(doubles ${CMAKE_CURRENT_BINARY_DIR})
  add_library(ingot_driver_double SHARED driver_double.cc)
  add_library(ingot_blas_double SHARED blas_double.cc)
  set_target_properties(ingot_driver_double PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
  set_target_properties(ingot_blas_double PROPERTIES OUTPUT_NAME cublasLt SOVERSION 13)
  set_target_properties(ingot_driver_double ingot_blas_double PROPERTIES CXX_VISIBILITY_PRESET default)
  target_include_directories(ingot_driver_double SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(ingot_driver_double PRIVATE ingot_simulator)
  target_link_libraries(ingot_blas_double PRIVATE ingot_driver_double)
  add_dependencies(ingot_tests ingot_blas_double)

  add_test(NAME random_cuda COMMAND ingot_random_programs --count 100 --backend cuda)
  add_test(NAME stablehlo_cuda
           COMMAND ${PROJECT_SOURCE_DIR}/tests/conformance/stablehlo.sh $<TARGET_FILE:ingot_command> cuda 16)
  add_test(NAME schedules_cuda COMMAND ingot_tests --gtest_brief=1 --gtest_filter=*/cuda)
  add_test(NAME programs_cuda
           COMMAND ${PROJECT_SOURCE_DIR}/tests/python/run.sh $<TARGET_FILE:ingot_pjrt> -s ${CMAKE_CURRENT_SOURCE_DIR}/python)
  if(INGOT_SANITIZERS)  # Python lacks their runtime
    set_tests_properties(programs_cuda PROPERTIES DISABLED ON)
  endif()
  set_tests_properties(random_cuda stablehlo_cuda schedules_cuda programs_cuda PROPERTIES SKIP_RETURN_CODE 77
                       ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${doubles})
endif()
set_property(SOURCE cuda_test.cc TARGET_DIRECTORY ingot_tests PROPERTY COMPILE_DEFINITIONS
             INGOT_CUDA_DOUBLES="${doubles}" INGOT_PTXAS="${CUDAToolkit_BIN_DIR}/ptxas")

if(NOT TARGET ingot_opencl)
  return()
endif()
add_test(NAME random_opencl COMMAND ingot_random_programs --count 40 --backend opencl)

add_library(ingot_opencl_disguise MODULE opencl_disguise.cc)
set_target_properties(ingot_opencl_disguise PROPERTIES CXX_VISIBILITY_PRESET default)
target_include_directories(ingot_opencl_disguise SYSTEM PRIVATE ${INGOT_OPENCL_HEADERS})
add_dependencies(ingot_tests ingot_opencl_disguise)
set_property(SOURCE opencl_test.cc TARGET_DIRECTORY ingot_tests PROPERTY COMPILE_DEFINITIONS
             INGOT_OPENCL_DISGUISE="$<TARGET_FILE:ingot_opencl_disguise>")

# Once as a usual GPU, and once as a small one.
foreach(limits "256;49152" "32;16384")
  list(GET limits 0 threads)
  add_test(NAME simulated_gpu_${threads}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/simulated.sh $<TARGET_FILE:ingot_tests> $<TARGET_FILE:ingot_opencl_disguise> ${limits})
  set_tests_properties(simulated_gpu_${threads} PROPERTIES SKIP_RETURN_CODE 77)
  if(INGOT_SANITIZERS)  # nearly all of the time is in the simulator, which is not instrumented
    set_tests_properties(simulated_gpu_${threads} PROPERTIES DISABLED ON)
  endif()
endforeach()
