bloomery_library(bloomery_base fields.cpp invariant.cpp time.cpp)
target_link_libraries(bloomery_base PUBLIC Boost::headers fmt::fmt spdlog::spdlog tl::expected Threads::Threads)
target_include_directories(bloomery_base SYSTEM PRIVATE ${protozero_include_dir})
