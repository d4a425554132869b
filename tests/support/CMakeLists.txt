add_library(bloomery_test_support STATIC certificates.cpp cluster.cpp daemon.cpp http_client.cpp process.cpp tcp.cpp
                                         temp_dir.cpp)
target_compile_options(bloomery_test_support PRIVATE -O0)
bloomery_unity(bloomery_test_support)
target_compile_definitions(bloomery_test_support PUBLIC BLOOMERY_BINARY="${PROJECT_BINARY_DIR}/bloomery")
target_link_libraries(bloomery_test_support PUBLIC bloomery_net GTest::gtest
                                            PRIVATE nlohmann_json::nlohmann_json OpenSSL::Crypto)

bloomery_test(support_test SOURCES support_test.cpp LIBRARIES bloomery_test_support)
