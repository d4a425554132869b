bloomery_library(bloomery_cluster embedded_store.cpp health.cpp placement.cpp view_publisher.cpp)
target_link_libraries(bloomery_cluster PUBLIC bloomery_base PRIVATE PkgConfig::xxhash)

add_subdirectory(etcd)
