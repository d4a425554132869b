bloomery_library(bloomery_base *.cpp)
target_link_libraries(bloomery_base PUBLIC Boost::headers fmt::fmt spdlog::spdlog tl::expected Threads::Threads
                                    PRIVATE simdjson::simdjson)
