# No RocksDB and no threads, so that the simulator can run it.
bloomery_library(bloomery_storage *.cpp checkpoint/*.cpp journal/*.cpp salvage/*.cpp)
target_link_libraries(bloomery_storage PUBLIC bloomery_shard PRIVATE PkgConfig::xxhash)

bloomery_library(bloomery_disk directory/*.cpp disk/*.cpp rocksdb/*.cpp)
target_link_libraries(bloomery_disk PUBLIC bloomery_storage PRIVATE RocksDB::rocksdb-shared)

bloomery_library(bloomery_repair repair/*.cpp)
target_link_libraries(bloomery_repair PUBLIC bloomery_disk)
