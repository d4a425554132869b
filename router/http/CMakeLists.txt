bloomery_library(
  bloomery_router_http
  answers.cpp
  call.cpp
  cluster_meters.cpp
  cluster_routes.cpp
  compact_json.cpp
  conditions.cpp
  even_keys.cpp
  filter_routes.cpp
  front.cpp
  guard.cpp
  json_keys.cpp
  key_encoding.cpp
  key_reader.cpp
  key_routes.cpp
  operation_routes.cpp
  routes.cpp
  settings.cpp
  text_keys.cpp
  timestamps.cpp
  working_memory.cpp)
target_link_libraries(bloomery_router_http PUBLIC bloomery_http bloomery_router
                      PRIVATE bloomery_cluster nlohmann_json::nlohmann_json simdjson::simdjson)

file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(part ${parts})
  cmake_path(GET part PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
