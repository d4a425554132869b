bloomery_library(bloomery_protocol bound_id.cpp call_frame.cpp descriptor.cpp)
target_link_libraries(bloomery_protocol PUBLIC bloomery_wire PRIVATE PkgConfig::xxhash)
