bloomery_library(bloomery_protocol *.cpp)
target_link_libraries(bloomery_protocol PUBLIC bloomery_filter bloomery_wire PRIVATE PkgConfig::xxhash)
