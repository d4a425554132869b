bloomery_test(cluster_test SOURCES cluster_test.cpp replication_test.cpp LIBRARIES bloomery_simulation)
bloomery_test(etcd_format_test SOURCES etcd_format_test.cpp LIBRARIES bloomery_etcd bloomery_net)
bloomery_test(etcd_store_test SOURCES etcd_store_test.cpp etcd_loss_test.cpp
              LIBRARIES bloomery_etcd bloomery_test_support)
bloomery_fuzz(etcd LIBRARIES bloomery_etcd)
