bloomery_test(shard_test SOURCES catalog_test.cpp claims_test.cpp partition_table_test.cpp replies_test.cpp
              shard_memory_test.cpp shard_test.cpp LIBRARIES bloomery_test_storage)
bloomery_fuzz(reply_page LIBRARIES bloomery_shard)
