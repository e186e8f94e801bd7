# What find_package(tilec) defines; docs/building.md describes it. The installation may be moved.
if(CMAKE_VERSION VERSION_LESS 3.20)
  set(tilec_FOUND FALSE)
  set(tilec_NOT_FOUND_MESSAGE "tilec needs CMake 3.20 or later")
  return()
endif()
cmake_policy(VERSION 3.20)

if(NOT TARGET tilec::tilec)
  get_filename_component(_tilec_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(tilec::tilec SHARED IMPORTED)
  set_target_properties(tilec::tilec PROPERTIES
    IMPORTED_LOCATION "${_tilec_prefix}/lib/libtilec.so.@ABI_VERSION@"
    IMPORTED_SONAME libtilec.so.@ABI_VERSION@
    INTERFACE_INCLUDE_DIRECTORIES "${_tilec_prefix}/include")
  add_library(tilec::static STATIC IMPORTED)
  set_target_properties(tilec::static PROPERTIES
    IMPORTED_LOCATION "${_tilec_prefix}/lib/libtilec.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_tilec_prefix}/include"
    INTERFACE_LINK_LIBRARIES "m;dl;pthread"
    INTERFACE_LINK_OPTIONS LINKER:--build-id) # the cache of generated programs is keyed by it
  add_executable(tilec::compiler IMPORTED)
  set_target_properties(tilec::compiler PROPERTIES IMPORTED_LOCATION "${_tilec_prefix}/bin/tilec")
  unset(_tilec_prefix)
endif()

# A function cannot enable a language, and a project in C++ or CUDA needs C for the launcher.
macro(tilec_add_library)
  enable_language(C)
  _tilec_add_library(${ARGV})
endmacro()

function(_tilec_add_library name file)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "KERNEL" "ARCH;DEFINES;HINTS;IMPORT_PATHS;OPTIONS")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "tilec_add_library: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.tilec")
  file(MAKE_DIRECTORY "${folder}")
  get_filename_component(file "${file}" ABSOLUTE)
  list(TRANSFORM arg_KERNEL PREPEND "-k")
  list(TRANSFORM arg_ARCH PREPEND "--arch=")
  list(TRANSFORM arg_DEFINES PREPEND "-D")
  list(TRANSFORM arg_HINTS PREPEND "--hint=")
  foreach(path IN LISTS arg_IMPORT_PATHS)
    get_filename_component(path "${path}" ABSOLUTE)
    list(APPEND arg_OPTIONS -I "${path}")
  endforeach()
  add_custom_command(
    OUTPUT "${folder}/${name}.c" "${folder}/${name}.h"
    COMMAND tilec::compiler compile "${file}" --emit c -o "${folder}/${name}.c" --depfile "${folder}/${name}.d"
            ${arg_KERNEL} ${arg_ARCH} ${arg_DEFINES} ${arg_HINTS} ${arg_OPTIONS}
    DEPENDS "${file}" tilec::compiler
    DEPFILE "${folder}/${name}.d"
    COMMENT "Compiling the kernel ${name}"
    VERBATIM)

  # FindCUDAToolkit wants nvcc and the CUDA runtime, and a launcher needs neither.
  set(toolkits ${CUDAToolkit_ROOT} ${CMAKE_CUDA_COMPILER_TOOLKIT_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH})
  find_path(TILEC_CUDA_INCLUDE_DIR cuda.h HINTS ${toolkits} PATHS /usr/local/cuda PATH_SUFFIXES include REQUIRED)
  find_library(TILEC_CUDA_DRIVER NAMES cuda libcuda.so.1 HINTS ${toolkits} PATHS /usr/local/cuda
               PATH_SUFFIXES lib64/stubs lib/stubs)

  add_library(${name} STATIC "${folder}/${name}.c" "${folder}/${name}.h")
  set_target_properties(${name} PROPERTIES C_STANDARD 11 POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${name} PUBLIC "$<BUILD_INTERFACE:${folder}>")
  target_include_directories(${name} SYSTEM PUBLIC "$<BUILD_INTERFACE:${TILEC_CUDA_INCLUDE_DIR}>")
  target_link_libraries(${name} PUBLIC m)
  if(TILEC_CUDA_DRIVER)
    target_link_libraries(${name} PUBLIC "${TILEC_CUDA_DRIVER}")
  else()
    message(WARNING "${name} needs libcuda.so, which was not found: set TILEC_CUDA_DRIVER to it or to its stub")
  endif()
endfunction()
