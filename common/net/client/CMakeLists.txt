bloomery_library(bloomery_net_client *.cpp)
target_link_libraries(bloomery_net_client PUBLIC bloomery_net PRIVATE Boost::url)
