# tests/fuzz/run builds the targets with libFuzzer. In any other build they replay the files that they are given.
add_library(fuzz-checks OBJECT support/checks.c support/scratch.c)
add_library(fuzz-replay OBJECT support/replay.c)
add_library(fuzz-libfuzzer OBJECT support/libfuzzer.c)

file(GLOB targets CONFIGURE_DEPENDS fuzz_*.c)
foreach(source IN LISTS targets)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(${name} "${source}")
  target_link_libraries(${name} PRIVATE fuzz-checks ${libraries} ${OCIPERF_SANITIZER_REPORTS})
  if(CMAKE_C_FLAGS MATCHES "fuzzer-no-link")
    target_link_libraries(${name} PRIVATE fuzz-libfuzzer)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_link_libraries(${name} PRIVATE fuzz-replay)
  endif()
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
endforeach()
target_link_options(fuzz_request PRIVATE LINKER:--wrap=cgroup_open_path)

# Tracing the comparisons of the edit distance would take most of the time of every target that suggests names.
if(CMAKE_C_FLAGS MATCHES "fuzzer-no-link")
  set_source_files_properties("${PROJECT_SOURCE_DIR}/collector/lib/base/text.c" TARGET_DIRECTORY base
    PROPERTIES COMPILE_OPTIONS -fno-sanitize-coverage=trace-cmp)
endif()
