bloomery_test(faults_test SOURCES disk_test.cpp failover_test.cpp operator_test.cpp workload.cpp
              LIBRARIES bloomery_test_support)
add_dependencies(faults_test bloomery)
