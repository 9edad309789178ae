# Compiler and linker settings shared by every target.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
elseif(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  add_compile_options(-O2)  # inside a project that chose no build type, an unoptimized compiler would only be slow
endif()

# The interpreter defines what exact operations give, so the host compiler must not fuse them.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 reports these inside the standard library on correct code.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
  # It takes the sources of a unity build for headers.
  add_compile_options(-Wno-subobject-linkage)
else()
  # Clang reports that libstdc++ 12's stable_sort uses a deprecated function of its own.
  add_compile_options(-Wno-deprecated-declarations)
endif()
if(INGOT_WERROR)
  add_compile_options(-Werror)
endif()

if(INGOT_PORTABLE)
  add_link_options(-static-libstdc++ -static-libgcc)
  set(ZLIB_USE_STATIC_LIBS ON)
endif()

if(INGOT_SANITIZERS)
  add_compile_options(-fsanitize=${INGOT_SANITIZERS} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${INGOT_SANITIZERS})
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    add_compile_options(-fno-sanitize=function)  # it reads a signature in front of the callee, which generated code lacks
  endif()
endif()

find_program(INGOT_CCACHE ccache)
if(INGOT_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${INGOT_CCACHE})
endif()
include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold INGOT_HAVE_MOLD)
if(INGOT_HAVE_MOLD)
  add_link_options(-fuse-ld=mold)
endif()
