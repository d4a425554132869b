# No RocksDB and no threads, so that the simulator can run it.
bloomery_library(bloomery_storage checkpoint_format.cpp checkpoint_parser.cpp checkpoint_store.cpp checkpointer.cpp
                 encoding.cpp identity.cpp log_store.cpp recovery.cpp shard_loader.cpp storage.cpp)
target_link_libraries(bloomery_storage PUBLIC bloomery_shard PRIVATE PkgConfig::xxhash)

bloomery_library(bloomery_disk data_directory.cpp disk.cpp folder.cpp rocks_database.cpp)
target_link_libraries(bloomery_disk PUBLIC bloomery_storage PRIVATE RocksDB::rocksdb-shared)
