bloomery_library(bloomery_net *.cpp)
target_compile_definitions(bloomery_net PUBLIC BOOST_ASIO_SEPARATE_COMPILATION)
target_link_libraries(bloomery_net PUBLIC bloomery_wire PRIVATE OpenSSL::SSL PkgConfig::uring)

add_subdirectory(client)
add_subdirectory(http)
