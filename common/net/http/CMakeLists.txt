add_subdirectory(../../metrics metrics)

bloomery_library(bloomery_http *.cpp)
target_link_libraries(bloomery_http PUBLIC bloomery_metrics bloomery_net PRIVATE Boost::url nlohmann_json::nlohmann_json)

# Beast 1.81 asserts, wrongly, that the last chunk of an empty body does not arrive in pieces.
target_compile_definitions(bloomery_http PRIVATE BOOST_DISABLE_ASSERTS)

# Over eight files would make two units, and each would read Beast.
set_target_properties(bloomery_http PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
