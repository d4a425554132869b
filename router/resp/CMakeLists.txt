bloomery_library(
  bloomery_router_resp
  batch.cpp
  bloom_commands.cpp
  client_commands.cpp
  commands.cpp
  expiry_commands.cpp
  name_commands.cpp
  parser.cpp
  server_commands.cpp
  connection.cpp
  front.cpp
  session.cpp
  transaction.cpp
  words.cpp
  writer.cpp)
target_compile_definitions(bloomery_router_resp PRIVATE BLOOMERY_VERSION="${PROJECT_VERSION}")
target_link_libraries(bloomery_router_resp PUBLIC bloomery_http bloomery_router)
