bloomery_library(bloomery_shard *.cpp */*.cpp)
target_link_libraries(bloomery_shard PUBLIC bloomery_protocol bloomery_filter bloomery_replication
                      PRIVATE PkgConfig::xxhash)
