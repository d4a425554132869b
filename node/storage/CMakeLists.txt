bloomery_library(bloomery_storage checkpoint_format.cpp checkpoint_parser.cpp checkpoint_store.cpp checkpointer.cpp
                 encoding.cpp log_store.cpp recovery.cpp shard_loader.cpp storage.cpp)
target_link_libraries(bloomery_storage PUBLIC bloomery_shard PRIVATE PkgConfig::xxhash)
