# Doubles of NVIDIA's libraries, built against the toolkit's headers where it is installed. Tests put their folder first
# on the library path.
find_package(CUDAToolkit QUIET)
set(doubles "")
if(CUDAToolkit_FOUND)
  set(doubles ${CMAKE_CURRENT_BINARY_DIR})
  add_library(ingot_driver_double SHARED driver_double.cc)
  add_library(ingot_blas_double SHARED blas_double.cc)
  set_target_properties(ingot_driver_double PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
  set_target_properties(ingot_blas_double PROPERTIES OUTPUT_NAME cublasLt SOVERSION 13)
  set_target_properties(ingot_driver_double ingot_blas_double PROPERTIES CXX_VISIBILITY_PRESET default)
  target_include_directories(ingot_driver_double SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(ingot_blas_double PRIVATE ingot_driver_double)
  add_dependencies(ingot_tests ingot_blas_double)
endif()
set_property(SOURCE cuda_test.cc TARGET_DIRECTORY ingot_tests PROPERTY COMPILE_DEFINITIONS
             INGOT_CUDA_DOUBLES="${doubles}" INGOT_PTXAS="${CUDAToolkit_BIN_DIR}/ptxas")

if(TARGET ingot_opencl)
  add_test(NAME random_opencl COMMAND ingot_random_programs --count 40 --backend opencl)
endif()
