bloomery_library(bloomery_commands cluster_command.cpp router_client.cpp)
target_link_libraries(bloomery_commands PUBLIC bloomery_flags PRIVATE Boost::url nlohmann_json::nlohmann_json)
