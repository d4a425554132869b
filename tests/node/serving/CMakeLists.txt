bloomery_test(serving_test SOURCES hosts.cpp leader_service_test.cpp LIBRARIES bloomery_serving)
