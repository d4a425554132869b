bloomery_library(bloomery_net
  acceptor.cpp address.cpp asio.cpp dial.cpp event_loop.cpp secret.cpp stream.cpp tls_session.cpp
  frame_buffers.cpp frame_connection.cpp frame_links.cpp frame_server.cpp greeting.cpp hello.cpp tls_context.cpp)
target_compile_definitions(bloomery_net PUBLIC BOOST_ASIO_SEPARATE_COMPILATION)
target_link_libraries(bloomery_net PUBLIC bloomery_wire PRIVATE OpenSSL::SSL)

add_subdirectory(http)
