bloomery_test(router_test SOURCES cluster_requests_test.cpp combiner_test.cpp layout_test.cpp partition_map_test.cpp
              precondition_test.cpp router_test.cpp scripted_cluster.cpp shard_client_test.cpp transfer_test.cpp
              LIBRARIES bloomery_router bloomery_router_http bloomery_shard)
