bloomery_library(bloomery_net acceptor.cpp address.cpp asio.cpp event_loop.cpp)
target_compile_definitions(bloomery_net PUBLIC BOOST_ASIO_SEPARATE_COMPILATION)
target_link_libraries(bloomery_net PUBLIC bloomery_base)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/http/CMakeLists.txt)
  add_subdirectory(http)
endif()
