find_package(OpenSSL REQUIRED COMPONENTS Crypto)

bloomery_library(bloomery_etcd
  contents.cpp etcd_store.cpp gateway.cpp joiner.cpp messages.cpp mirror.cpp options.cpp plans.cpp
  presence.cpp swap.cpp view_builder.cpp)
target_link_libraries(bloomery_etcd PUBLIC bloomery_cluster
                                    PRIVATE bloomery_net Boost::url nlohmann_json::nlohmann_json OpenSSL::Crypto)
