# No RocksDB and no threads, so that the simulator can run it.
bloomery_library(bloomery_storage checkpoint_format.cpp checkpoint_page.cpp checkpoint_parser.cpp checkpoint_store.cpp checkpointer.cpp
                 cold_reads.cpp encoding.cpp identity.cpp journal.cpp log_store.cpp recovery.cpp shard_loader.cpp storage.cpp)
target_sources(bloomery_storage PRIVATE checkpoint_editor.cpp journal_record.cpp journal_record_v1.cpp overlay.cpp quarantine.cpp
                                        repair_plan.cpp salvage.cpp table_file.cpp)
target_link_libraries(bloomery_storage PUBLIC bloomery_shard PRIVATE PkgConfig::xxhash)

bloomery_library(bloomery_disk data_directory.cpp disk.cpp folder.cpp journal_files.cpp loose_files.cpp quota_env.cpp
                 rescue.cpp rocks_crc.cpp rocks_database.cpp threads.cpp waiting_database.cpp)
target_link_libraries(bloomery_disk PUBLIC bloomery_storage PRIVATE RocksDB::rocksdb-shared)

bloomery_library(bloomery_repair remains.cpp repair.cpp)
target_link_libraries(bloomery_repair PUBLIC bloomery_disk)

set(crc_symbol _ZN7rocksdb6crc32c6ExtendEjPKcm)
target_compile_definitions(bloomery_disk PUBLIC ROCKS_CRC_SYMBOL="${crc_symbol}")
target_link_options(bloomery_disk INTERFACE LINKER:--undefined=${crc_symbol} LINKER:--export-dynamic-symbol=${crc_symbol})
