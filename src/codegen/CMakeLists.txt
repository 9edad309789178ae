find_package(LLVM CONFIG REQUIRED HINTS /usr/lib/llvm-19 /usr/lib/llvm-20 /usr/lib/llvm-21)
if(LLVM_VERSION_MAJOR LESS 19)
  message(FATAL_ERROR "Ingot needs LLVM 19 or later, but found ${LLVM_VERSION} in ${LLVM_DIR}. Set LLVM_DIR.")
endif()

# Static archives, so that the shared library can hide them from any other LLVM in the process.
llvm_map_components_to_libnames(llvm_libraries orcjit scalaropts instcombine nativecodegen)
ingot_component(codegen ingot_kernel Threads::Threads)
target_include_directories(ingot_codegen SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(ingot_codegen PRIVATE ${llvm_libraries})
target_link_options(ingot_codegen INTERFACE LINKER:--as-needed LINKER:--gc-sections)
# These files only call into LLVM, and optimizing its headers would double their build time.
target_compile_options(ingot_codegen PRIVATE -O1)
