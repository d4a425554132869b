bloomery_test(http_server_test SOURCES server_test.cpp LIBRARIES bloomery_http bloomery_test_support)
bloomery_fuzz(http_request LIBRARIES bloomery_http)

if(TARGET bloomery_router_http)
  bloomery_test(http_front_test SOURCES bodies_test.cpp front_test.cpp LIBRARIES bloomery_router_http)
  bloomery_fuzz(http_keys LIBRARIES bloomery_router_http nlohmann_json::nlohmann_json)
  bloomery_fuzz(http_settings LIBRARIES bloomery_router_http)
  bloomery_fuzz(http_target LIBRARIES bloomery_router_http)
endif()

if(TARGET bloomery)
  bloomery_test(http_api_test SOURCES api_test.cpp LIBRARIES bloomery_test_support nlohmann_json::nlohmann_json)
  add_dependencies(http_api_test bloomery)
endif()
