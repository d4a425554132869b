bloomery_library(bloomery_shard catalog.cpp catalog_cold.cpp catalog_foresight.cpp catalog_loss.cpp cold.cpp entry.cpp
                 listing_table.cpp memory_budget.cpp partition.cpp reply_memory.cpp shard_state.cpp shard_state_cold.cpp
                 shard_state_names.cpp well_formed.cpp)
target_sources(bloomery_shard PRIVATE address_space.cpp extent.cpp paged_replies.cpp reply_index.cpp reply_page.cpp
               shard_replies.cpp)
target_link_libraries(bloomery_shard PUBLIC bloomery_protocol bloomery_filter PRIVATE PkgConfig::xxhash)
