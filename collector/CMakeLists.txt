add_subdirectory(lib)

# The stages. Each uses only lib/, except that counters/ uses events/.
ociperf_library(server USES model protocol loop)
ociperf_library(events USES model Threads::Threads ${CMAKE_DL_LIBS})
ociperf_library(counters USES events accounting)
ociperf_library(scheduler USES model accounting)
ociperf_library(registry USES model)
ociperf_library(sampling USES model samples loop bpf_loading)
ociperf_bpf_program(sampling sampling/language_program.c lib/languages/walkers/languages.bpf.c)
ociperf_library(storage USES model protocol loop PkgConfig::ZLIB PkgConfig::SQLITE PkgConfig::MD)
ociperf_library(exporters USES model samples)
ociperf_library(opener USES protocol samples sandbox Threads::Threads)

ociperf_library(daemon USES server counters scheduler registry sampling storage exporters opener languages)
ociperf_program(ociperfd daemon/main.c USES daemon)

ociperf_library(worker USES protocol samples profile sandbox PkgConfig::DW PkgConfig::LZMA ${IBERTY})
ociperf_program(ociperf-worker worker/main.c USES worker)

ociperf_library(cli USES client bundle terminal kernel samples PkgConfig::NCURSES)
ociperf_program(ociperf cli/main.c USES cli)

# A program of its own, since libmicrohttpd and its TLS libraries would slow the start of every command.
ociperf_library(serve USES client terminal sandbox PkgConfig::MICROHTTPD Threads::Threads)
ociperf_embed(serve index_page_files.h serve/index/index.*)
ociperf_program(ociperf-serve serve/main.c USES serve)
