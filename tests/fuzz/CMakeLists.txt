add_library(bloomery_fuzz_replay STATIC replay.cpp)
