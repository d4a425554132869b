find_package(OpenSSL REQUIRED COMPONENTS Crypto)

bloomery_library(bloomery_etcd *.cpp)
# It alone has Beast, takes longest and changes least.
set_source_files_properties(gateway.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(bloomery_etcd PUBLIC bloomery_cluster
                                    PRIVATE bloomery_metrics bloomery_net_client nlohmann_json::nlohmann_json OpenSSL::Crypto)
