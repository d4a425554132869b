bloomery_library(bloomery_cluster *.cpp)
target_link_libraries(bloomery_cluster PUBLIC bloomery_base bloomery_protocol PRIVATE PkgConfig::xxhash)

add_subdirectory(etcd)
