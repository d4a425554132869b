bloomery_library(bloomery_key_text key_json.cpp key_lines.cpp)
target_link_libraries(bloomery_key_text PUBLIC bloomery_base PRIVATE simdjson::simdjson)

bloomery_library(
  bloomery_commands
  backup.cpp
  caller.cpp
  cluster_command.cpp
  files.cpp
  filter_command.cpp
  filter_transfer.cpp
  key_command.cpp
  key_source.cpp
  manifest.cpp
  progress.cpp
  recovery_report.cpp
  rescue.cpp
  restore.cpp
  router_client.cpp
  router_link.cpp
  signals.cpp
  transfer_command.cpp)
target_link_libraries(
  bloomery_commands
  PUBLIC bloomery_flags bloomery_key_text
  PRIVATE bloomery_filter bloomery_router_http Boost::url nlohmann_json::nlohmann_json)
