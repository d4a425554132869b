bloomery_library(bloomery_shard catalog.cpp entry.cpp memory_budget.cpp partition.cpp reply_memory.cpp
                 shard_state.cpp)
target_link_libraries(bloomery_shard PUBLIC bloomery_protocol bloomery_filter PRIVATE PkgConfig::xxhash)
