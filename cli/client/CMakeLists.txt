bloomery_library(bloomery_commands cluster_command.cpp files.cpp manifest.cpp progress.cpp router_client.cpp
                 router_link.cpp transfer_command.cpp)
target_link_libraries(bloomery_commands PUBLIC bloomery_flags
                      PRIVATE bloomery_filter Boost::url nlohmann_json::nlohmann_json)
