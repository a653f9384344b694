ociperf_library(profile FOLDER . USES model languages PkgConfig::PROTOBUF_C PkgConfig::ZLIB)
ociperf_protobuf(profile pprof)
ociperf_embed(profile flame_graph_page.h page/flame_graph.*)
