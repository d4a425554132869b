bloomery_library(bloomery_metrics metrics.cpp)
target_compile_definitions(bloomery_metrics PRIVATE BLOOMERY_VERSION="${PROJECT_VERSION}")
target_link_libraries(bloomery_metrics PUBLIC bloomery_base)
