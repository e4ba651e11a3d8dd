# The core under clang's sanitizers, and programs that test it from within: see docs/testing.md.

# LuaJIT is not instrumented, so it preloads the runtime, which must be a shared one.
set(sanitizers -fsanitize=address,undefined -shared-libasan)
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-runtime-dir
  OUTPUT_VARIABLE runtime_folder OUTPUT_STRIP_TRAILING_WHITESPACE)
set_target_properties(lunatile PROPERTIES C_VISIBILITY_PRESET default)
target_compile_options(lunatile PUBLIC ${sanitizers} -O1 -fno-omit-frame-pointer)
target_link_options(lunatile PUBLIC ${sanitizers} -Wl,-rpath,${runtime_folder})

# A fiber leaves its frames by longjmp, and their red zones would outlive them.
file(GLOB simulator ${PROJECT_SOURCE_DIR}/core/backend/sim/*.c)
set_source_files_properties(${simulator} TARGET_DIRECTORY lunatile
  PROPERTIES COMPILE_OPTIONS "-mllvm;-asan-stack=0")
set_source_files_properties(${PROJECT_SOURCE_DIR}/core/backend/sim/fiber.c TARGET_DIRECTORY lunatile
  PROPERTIES COMPILE_OPTIONS -fno-sanitize=address)
target_sources(lunatile PRIVATE switching.c)
target_link_options(lunatile PRIVATE -Wl,--wrap=_longjmp)

file(GLOB parsers ${PROJECT_SOURCE_DIR}/core/io/*.c ${PROJECT_SOURCE_DIR}/core/jit/parameters.c
  ${PROJECT_SOURCE_DIR}/core/jit/sources.c ${PROJECT_SOURCE_DIR}/core/runtime/shape.c)
set_source_files_properties(${parsers} TARGET_DIRECTORY lunatile
  PROPERTIES COMPILE_OPTIONS -fsanitize=fuzzer-no-link)

target_sources(lunatile PRIVATE failing.c)
foreach(name malloc calloc realloc aligned_alloc strdup strndup realpath vasprintf fopen fdopen
    opendir mmap)
  target_link_options(lunatile PRIVATE -Wl,--wrap=${name})
endforeach()

function(add_program name)
  add_executable(${name} ${ARGN})
  target_include_directories(${name} PRIVATE $<TARGET_PROPERTY:lunatile,INCLUDE_DIRECTORIES>)
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_compile_options(${name} PRIVATE ${warnings})
  target_link_libraries(${name} PRIVATE lunatile m)
endfunction()

function(add_fuzzer name source)
  add_program(fuzz_${name} ${source})
  target_compile_definitions(fuzz_${name} PRIVATE ${ARGN})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endfunction()

add_program(allocations allocations.c)
add_fuzzer(npy fuzz_file.c NPY=1)
add_fuzzer(safetensors fuzz_file.c NPY=0)
add_fuzzer(parameters fuzz_parameters.c)
add_fuzzer(includes fuzz_includes.c HEADERS="${PROJECT_SOURCE_DIR}/kernels_src/mode")
