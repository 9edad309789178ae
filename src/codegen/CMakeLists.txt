find_package(LLVM CONFIG REQUIRED HINTS /usr/lib/llvm-19 /usr/lib/llvm-20 /usr/lib/llvm-21)
if(LLVM_VERSION_MAJOR LESS 19)
  message(FATAL_ERROR "Ingot needs LLVM 19 or later, but found ${LLVM_VERSION} in ${LLVM_DIR}. Set LLVM_DIR.")
endif()

# Static archives, so that the shared library can hide them from any other LLVM in the process.
set(components orcjit scalaropts instcombine X86AsmParser)
foreach(architecture X86 AArch64 WebAssembly NVPTX)
  if(NOT architecture IN_LIST LLVM_TARGETS_TO_BUILD)
    message(FATAL_ERROR "The LLVM in ${LLVM_DIR} was built without its ${architecture} target, which Ingot needs.")
  endif()
  list(APPEND components ${architecture}CodeGen ${architecture}Desc ${architecture}Info)
endforeach()
llvm_map_components_to_libnames(llvm_libraries ${components})
if(SKBUILD AND TARGET zstd::libzstd_shared AND TARGET zstd::libzstd_static)  # a wheel cannot count on the system's
  get_target_property(archive zstd::libzstd_static LOCATION)
  set_target_properties(zstd::libzstd_shared PROPERTIES IMPORTED_LOCATION ${archive})
endif()
ingot_component(codegen ingot_kernel Threads::Threads)
target_include_directories(ingot_codegen SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(ingot_codegen PRIVATE ${llvm_libraries})
target_link_options(ingot_codegen INTERFACE LINKER:--as-needed LINKER:--gc-sections)
# These files only call into LLVM, and optimizing its headers would double their build time.
target_compile_options(ingot_codegen PRIVATE -O1)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC mistakes LLVM's own operator new for a mismatch.
  set_property(SOURCE emit.cc PROPERTY COMPILE_OPTIONS -Wno-mismatched-new-delete)
endif()
