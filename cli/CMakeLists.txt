bloomery_library(bloomery_flags flag_table.cpp flag_values.cpp flags.cpp machine.cpp)
target_compile_definitions(bloomery_flags PRIVATE BLOOMERY_VERSION="${PROJECT_VERSION}")
target_link_libraries(bloomery_flags PUBLIC bloomery_net PRIVATE Boost::url CLI11::CLI11 simdjson::simdjson)
