bloomery_library(bloomery_node health_handler.cpp node.cpp node_server.cpp recovery_queue.cpp scratch_files.cpp
                 scrub_thread.cpp slow_disk_watch.cpp worker.cpp worker_metrics.cpp)
target_link_libraries(bloomery_node PUBLIC bloomery_serving bloomery_disk bloomery_http)

# With it, adds cost a tenth less than with glibc's allocator, and freed memory goes back to the system.
if(NOT BLOOMERY_SANITIZE)
  pkg_check_modules(jemalloc REQUIRED IMPORTED_TARGET GLOBAL jemalloc)
  target_link_libraries(bloomery_node INTERFACE PkgConfig::jemalloc)
  target_sources(bloomery_node INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/allocator.cpp)
endif()
