bloomery_library(bloomery_filter bloom.cpp error_model.cpp export_file.cpp geometry.cpp hash.cpp kernel.cpp
                 piece.cpp sizing.cpp zeroed_memory.cpp)
target_link_libraries(bloomery_filter PRIVATE PkgConfig::xxhash)
target_compile_definitions(bloomery_filter PRIVATE XXH_INLINE_ALL)
