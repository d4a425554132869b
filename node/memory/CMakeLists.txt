bloomery_library(bloomery_memory *.cpp)
target_link_libraries(bloomery_memory PUBLIC bloomery_base)
