pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
get_property(libraries GLOBAL PROPERTY OCIPERF_LIBRARIES)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source IN LISTS unit_tests)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(${name} "${source}")
  target_link_libraries(${name} PRIVATE ${libraries} PkgConfig::CMOCKA ${OCIPERF_SANITIZER_REPORTS})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/unit")
endforeach()

# Static, so that they run in any root file system; never sanitized, which would change their known counts.
file(GLOB workloads CONFIGURE_DEPENDS workloads/*.c)
foreach(source IN LISTS workloads)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(workload-${name} "${source}")
  target_compile_options(workload-${name} PRIVATE -fno-sanitize=all -fomit-frame-pointer)
  target_link_options(workload-${name} PRIVATE -static -fno-sanitize=all)
  set_target_properties(workload-${name} PROPERTIES
    OUTPUT_NAME ${name}
    POSITION_INDEPENDENT_CODE OFF
    RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/workloads")
endforeach()

add_subdirectory(fuzz)
