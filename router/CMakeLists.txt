bloomery_library(bloomery_router catalog_requests.cpp directory.cpp filter_service.cpp key_requests.cpp
                 key_splitter.cpp router.cpp)
target_link_libraries(bloomery_router PUBLIC bloomery_client bloomery_filter PRIVATE PkgConfig::xxhash)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/http/CMakeLists.txt)
  add_subdirectory(http)
endif()
