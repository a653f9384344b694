# ociperf_library(NAME [FOLDER PATH] [EXCEPT SUBFOLDER] [USES LIBRARY...]): a static library of the C files in and
# below the folder NAME but main.c, so that programs, unit tests and fuzz targets link the same code.
function(ociperf_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FOLDER;EXCEPT" USES)
  if(NOT arg_FOLDER)
    set(arg_FOLDER ${name})
  endif()
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${arg_FOLDER}/*.c")
  list(FILTER sources EXCLUDE REGEX "(/main|\\.bpf)\\.c$")
  if(arg_EXCEPT)
    list(FILTER sources EXCLUDE REGEX "/${arg_EXCEPT}/[^/]+$")
  endif()
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${arg_USES})
  set_property(GLOBAL APPEND PROPERTY OCIPERF_LIBRARIES ${name})
endfunction()

# ociperf_embed(LIBRARY HEADER GLOB): makes a header of text files, as Embed.cmake describes.
function(ociperf_embed library header glob)
  file(GLOB files CONFIGURE_DEPENDS "${glob}")
  set(embed "${PROJECT_SOURCE_DIR}/contrib/cmake/Embed.cmake")
  set(path "${PROJECT_BINARY_DIR}/generated/${header}")
  add_custom_command(
    OUTPUT "${path}"
    COMMAND "${CMAKE_COMMAND}" "-DFILES=${files}" "-DHEADER=${path}" -P "${embed}"
    DEPENDS ${files} "${embed}"
    VERBATIM)
  target_sources(${library} PRIVATE "${path}")
  target_include_directories(${library} SYSTEM PRIVATE "${PROJECT_BINARY_DIR}/generated")
endfunction()

# ociperf_program(NAME MAIN [USES LIBRARY...]): an installed program. All go in one folder, where they find each other.
function(ociperf_program name main)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" USES)
  add_executable(${name} ${main})
  target_link_libraries(${name} PRIVATE ${arg_USES} ${OCIPERF_SANITIZER_REPORTS})
  install(TARGETS ${name})
endfunction()

# ociperf_bpf_program(LIBRARY LOADER PROGRAM): compiles a BPF program, for the library's file LOADER to embed.
function(ociperf_bpf_program library loader program)
  if(NOT OCIPERF_CLANG)
    return()
  endif()
  get_filename_component(program "${program}" ABSOLUTE)
  get_filename_component(folder "${program}" DIRECTORY)
  set(object "${CMAKE_CURRENT_BINARY_DIR}/${library}.bpf.o")
  file(GLOB headers CONFIGURE_DEPENDS "${folder}/*.h" "${folder}/../*.h")
  list(TRANSFORM CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES PREPEND -idirafter OUTPUT_VARIABLE system_headers)
  add_custom_command(OUTPUT "${object}"
    COMMAND "${OCIPERF_CLANG}" -target bpfel -mcpu=v3 -O2 -g -Wall -Wextra "$<$<BOOL:${OCIPERF_WERROR}>:-Werror>"
      "-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=" -fdebug-compilation-dir=. "-I${PROJECT_SOURCE_DIR}/collector"
      ${BPF_CFLAGS} ${system_headers} -c "${program}" -o "${object}"
    DEPENDS "${program}" ${headers}
    COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(${library}_bpf DEPENDS "${object}")
  add_dependencies(${library} ${library}_bpf)
  set_source_files_properties(${loader} PROPERTIES
    COMPILE_DEFINITIONS "OCIPERF_BPF_OBJECT=\"${object}\""
    OBJECT_DEPENDS "${object}")
endfunction()

# ociperf_protobuf(LIBRARY NAME): adds the code for this folder's NAME.proto, whose header is NAME.pb-c.h.
function(ociperf_protobuf library name)
  find_program(PROTOC_C protoc-c REQUIRED)
  set(generated "${PROJECT_BINARY_DIR}/generated")
  file(MAKE_DIRECTORY "${generated}")
  add_custom_command(
    OUTPUT "${generated}/${name}.pb-c.c" "${generated}/${name}.pb-c.h"
    COMMAND "${PROTOC_C}" "--c_out=${generated}" ${name}.proto
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    DEPENDS ${name}.proto
    VERBATIM)
  set_source_files_properties("${generated}/${name}.pb-c.c" PROPERTIES COMPILE_OPTIONS -w)
  target_sources(${library} PRIVATE "${generated}/${name}.pb-c.c" "${generated}/${name}.pb-c.h")
  target_include_directories(${library} SYSTEM PRIVATE "${generated}")
endfunction()
