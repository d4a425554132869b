find_package(OpenSSL REQUIRED COMPONENTS Crypto)

bloomery_library(bloomery_etcd
  admission.cpp alarm_poller.cpp etcd_store.cpp history_recorder.cpp joiner.cpp mirror.cpp presence.cpp swap.cpp
  compactor.cpp contents.cpp mark_writer.cpp marks.cpp messages.cpp options.cpp plans.cpp view_builder.cpp
  gateway.cpp)
# It alone has Beast, takes longest and changes least.
set_source_files_properties(gateway.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(bloomery_etcd PUBLIC bloomery_cluster
                                    PRIVATE bloomery_net Boost::url nlohmann_json::nlohmann_json OpenSSL::Crypto)
