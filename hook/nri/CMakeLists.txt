ociperf_library(nri FOLDER . USES bundle kernel PkgConfig::PROTOBUF_C)
ociperf_protobuf(nri nri)
target_include_directories(nri PUBLIC ..)
ociperf_program(ociperf-nri main.c USES nri)
