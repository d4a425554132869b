bloomery_library(bloomery_wire *.cpp v1/*.cpp)
target_link_libraries(bloomery_wire PUBLIC bloomery_base)
target_include_directories(bloomery_wire SYSTEM PRIVATE ${protozero_include_dir})
