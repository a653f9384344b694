# The man pages and the completions take their commands and options from the programs, so those must run here.
if(CMAKE_CROSSCOMPILING)
  return()
endif()

set(made "${PROJECT_BINARY_DIR}/manual")
file(GLOB inputs CONFIGURE_DEPENDS *.awk *.in "${PROJECT_SOURCE_DIR}/docs/man/*.in")
add_custom_command(OUTPUT "${made}/done"
                   COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/generate" "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" "${made}"
                   COMMAND "${CMAKE_COMMAND}" -E touch "${made}/done"
                   DEPENDS generate ${inputs} ociperf ociperfd ociperf-hook ociperf-nri ociperf-runtime ociperf-serve
                   COMMENT "Making the man pages and the completions" VERBATIM)
add_custom_target(manual ALL DEPENDS "${made}/done")

install(DIRECTORY "${made}/man/" TYPE MAN)
install(DIRECTORY "${made}/share/" TYPE DATA)
