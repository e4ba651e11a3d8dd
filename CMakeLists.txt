cmake_minimum_required(VERSION 4.4)
project(lunatile VERSION 0.1.0 LANGUAGES C)

if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND CMAKE_C_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "lunatile needs GCC 16, and ${CMAKE_C_COMPILER} is ${CMAKE_C_COMPILER_VERSION}")
endif()
set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)

option(LUNATILE_WERROR "Treat warnings as errors" OFF)
option(LUNATILE_SANITIZE "Build with clang's sanitizers, and add spec/native" OFF)
set(LUNATILE_CUDA_ROOT /usr/local/cuda CACHE PATH "Holds include/cuda.h and libnvrtc")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(Threads REQUIRED)
find_path(XXHASH_INCLUDE xxhash.h REQUIRED)
find_path(DLPACK_INCLUDE dlpack/dlpack.h REQUIRED)
find_path(JANSSON_INCLUDE jansson.h REQUIRED)
find_library(JANSSON_LIBRARY jansson REQUIRED)
find_path(CUDA_INCLUDE cuda.h HINTS ${LUNATILE_CUDA_ROOT}/include NO_CACHE REQUIRED)
find_library(NVRTC_LIBRARY NAMES libnvrtc.so.13 libnvrtc.so.12 NAMES_PER_DIR
  HINTS ${LUNATILE_CUDA_ROOT}/lib64 ${LUNATILE_CUDA_ROOT}/lib NO_CACHE REQUIRED)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS core/*.c)
file(GLOB_RECURSE public_headers CONFIGURE_DEPENDS core/include/*.h)
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/kernels_src
  kernels_src/*)

# The table that core/jit/sources.h declares.
list(TRANSFORM kernel_sources REPLACE ".+" "    {\"\\0\", (const char[]){\n#embed <\\0> suffix(,)\n0}},\n")
list(JOIN kernel_sources "" rows)
file(CONFIGURE OUTPUT embedded.c CONTENT
  "#include \"jit/sources.h\"\n\nconst embedded_file embedded_files[] = {\n@rows@    {}};\n" @ONLY)
set_source_files_properties(${PROJECT_BINARY_DIR}/embedded.c
  PROPERTIES COMPILE_OPTIONS --embed-dir=${PROJECT_SOURCE_DIR}/kernels_src)

add_library(lunatile SHARED ${core_sources} ${PROJECT_BINARY_DIR}/embedded.c)
set_target_properties(lunatile PROPERTIES C_VISIBILITY_PRESET hidden)
target_include_directories(lunatile PRIVATE core kernels_src
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/include> $<INSTALL_INTERFACE:include>)
target_include_directories(lunatile SYSTEM PRIVATE
  ${CUDA_INCLUDE} ${XXHASH_INCLUDE} ${DLPACK_INCLUDE} ${JANSSON_INCLUDE})
target_compile_definitions(lunatile PRIVATE _GNU_SOURCE
  LT_VERSION="${PROJECT_VERSION}" LT_NVRTC_LIBRARY="${NVRTC_LIBRARY}")
set(warnings -Wall -Wextra -Wshadow -Wvla $<$<BOOL:${LUNATILE_WERROR}>:-Werror>)
target_compile_options(lunatile PRIVATE ${warnings} -fno-semantic-interposition)
# Its threads run until the process ends, so its code must outlive a dlclose.
target_link_options(lunatile PRIVATE -Wl,-z,nodelete)
target_link_libraries(lunatile PRIVATE Threads::Threads ${JANSSON_LIBRARY} ${CMAKE_DL_LIBS} m)

find_package(MPI QUIET COMPONENTS C)
if(MPI_C_FOUND)
  add_library(lunatile_mpi MODULE plugins/mpi.c)
  target_include_directories(lunatile_mpi PRIVATE core)
  target_compile_definitions(lunatile_mpi PRIVATE _GNU_SOURCE)
  target_compile_options(lunatile_mpi PRIVATE ${warnings})
  target_link_libraries(lunatile_mpi PRIVATE MPI::MPI_C Threads::Threads)
endif()

add_custom_command(OUTPUT lua/lunatile/cdef.lua
  COMMAND ${CMAKE_COMMAND} -DCOMPILER=${CMAKE_C_COMPILER}
    -DHEADER=${PROJECT_SOURCE_DIR}/core/include/lunatile.h
    -DOUTPUT=lua/lunatile/cdef.lua
    -P ${PROJECT_SOURCE_DIR}/cmake/cdef.cmake
  DEPENDS ${public_headers} cmake/cdef.cmake VERBATIM)
add_custom_target(cdef ALL DEPENDS lua/lunatile/cdef.lua)
file(CONFIGURE OUTPUT lua/lunatile/location.lua CONTENT [=[
return {
  library = [==[@PROJECT_BINARY_DIR@/liblunatile.so]==],
  headers = [==[@PROJECT_SOURCE_DIR@/core/include]==],
  scripts = [==[@PROJECT_SOURCE_DIR@/scripts]==],
}
]=] @ONLY)

if(LUNATILE_SANITIZE)
  add_subdirectory(spec/native)
endif()

include(cmake/install.cmake)
