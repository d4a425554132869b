# No RocksDB and no threads, so that the simulator can run it.
bloomery_library(bloomery_storage *.cpp checkpoint/*.cpp journal/*.cpp salvage/*.cpp scrub/*.cpp)
target_link_libraries(bloomery_storage PUBLIC bloomery_shard PRIVATE PkgConfig::xxhash)

bloomery_library(bloomery_disk directory/*.cpp disk/*.cpp rocksdb/*.cpp)
target_link_libraries(bloomery_disk PUBLIC bloomery_storage PRIVATE RocksDB::rocksdb-shared)

bloomery_library(bloomery_repair repair/*.cpp)
target_link_libraries(bloomery_repair PUBLIC bloomery_disk)

set(crc_symbol _ZN7rocksdb6crc32c6ExtendEjPKcm)
target_compile_definitions(bloomery_disk PUBLIC ROCKS_CRC_SYMBOL="${crc_symbol}")
target_link_options(bloomery_disk INTERFACE LINKER:--undefined=${crc_symbol} LINKER:--export-dynamic-symbol=${crc_symbol})
