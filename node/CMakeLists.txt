add_subdirectory(shard)
if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/storage/CMakeLists.txt)
  add_subdirectory(storage)
endif()
