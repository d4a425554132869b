bloomery_library(bloomery_wire v1/layouts.cpp v1/translate.cpp)
target_link_libraries(bloomery_wire PUBLIC bloomery_base)
