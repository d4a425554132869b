add_subdirectory(shard)
add_subdirectory(storage)
add_subdirectory(replication)
add_subdirectory(serving)
