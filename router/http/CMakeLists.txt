bloomery_library(bloomery_router_http *.cpp */*.cpp)
target_link_libraries(bloomery_router_http PUBLIC bloomery_http bloomery_router
                      PRIVATE bloomery_cluster nlohmann_json::nlohmann_json simdjson::simdjson)
