# No RocksDB and no threads, so that the simulator can run it.
bloomery_library(bloomery_storage encoding.cpp recovery.cpp storage.cpp checkpoint/*.cpp directory/identity.cpp
                 journal/journal.cpp journal/journal_record*.cpp journal/log_store.cpp repair/checkpoint_editor.cpp
                 repair/overlay.cpp repair/quarantine.cpp repair/repair_plan.cpp repair/salvage.cpp repair/table_file.cpp)
target_link_libraries(bloomery_storage PUBLIC bloomery_shard PRIVATE PkgConfig::xxhash)

bloomery_library(bloomery_disk disk.cpp threads.cpp directory/data_directory.cpp directory/folder.cpp
                 journal/journal_files.cpp repair/loose_files.cpp repair/rescue.cpp rocksdb/*.cpp)
target_link_libraries(bloomery_disk PUBLIC bloomery_storage PRIVATE RocksDB::rocksdb-shared)

bloomery_library(bloomery_repair repair/remains.cpp repair/repair.cpp)
target_link_libraries(bloomery_repair PUBLIC bloomery_disk)

set(crc_symbol _ZN7rocksdb6crc32c6ExtendEjPKcm)
target_compile_definitions(bloomery_disk PUBLIC ROCKS_CRC_SYMBOL="${crc_symbol}")
target_link_options(bloomery_disk INTERFACE LINKER:--undefined=${crc_symbol} LINKER:--export-dynamic-symbol=${crc_symbol})
