cmake_minimum_required(VERSION 3.25)
project(example LANGUAGES CXX)

if(BLOOMERY_URL)
  include(FetchContent)
  FetchContent_Declare(bloomery GIT_REPOSITORY ${BLOOMERY_URL} GIT_TAG main)
  FetchContent_MakeAvailable(bloomery)
else()
  find_package(bloomery 0.1 REQUIRED)
endif()

add_executable(example example.cpp)
target_link_libraries(example PRIVATE bloomery::filter)
