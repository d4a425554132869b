bloomery_test(net_test SOURCES frame_test.cpp secret_test.cpp socket_test.cpp
              LIBRARIES bloomery_net bloomery_test_support)
bloomery_fuzz(address LIBRARIES bloomery_net)
bloomery_fuzz(frames LIBRARIES bloomery_net)
