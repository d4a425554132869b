bloomery_test(net_test SOURCES channel_test.cpp frame_test.cpp secret_test.cpp socket_test.cpp
              LIBRARIES bloomery_net bloomery_test_support)
bloomery_fuzz(address LIBRARIES bloomery_net)
bloomery_fuzz(frames LIBRARIES bloomery_net)

bloomery_test(http_server_test SOURCES fair_queue_test.cpp http_flood_test.cpp http_server_test.cpp http_stream_test.cpp
              LIBRARIES bloomery_http bloomery_test_support)
bloomery_fuzz(http_request LIBRARIES bloomery_http)
