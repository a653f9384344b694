# libmd by name, as json-c is, so that a static program gets its archive.
ociperf_library(hook FOLDER . EXCEPT nri USES protocol bundle kernel ${MD_LIBRARIES} Threads::Threads)
target_include_directories(hook PUBLIC .)
ociperf_program(ociperf-hook main.c USES hook)
ociperf_program(ociperf-runtime wrapper/main.c USES hook)

# The dynamic loader would add half to the hook's cost, and a missing library would stop every container.
# Sanitizers cannot do without it.
if(NOT CMAKE_C_FLAGS MATCHES "-fsanitize")
  foreach(program ociperf-hook ociperf-runtime)
    target_link_options(${program} PRIVATE -static-pie)
    set_property(TARGET ${program} PROPERTY POSITION_INDEPENDENT_CODE)
    target_compile_options(${program} PRIVATE -fPIE)
  endforeach()
endif()

add_subdirectory(nri)
