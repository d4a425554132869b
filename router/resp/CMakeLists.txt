bloomery_library(bloomery_router_resp *.cpp)
target_compile_definitions(bloomery_router_resp PRIVATE BLOOMERY_VERSION="${PROJECT_VERSION}")
target_link_libraries(bloomery_router_resp PUBLIC bloomery_http bloomery_router)
