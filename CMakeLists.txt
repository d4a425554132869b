cmake_minimum_required(VERSION 3.25)
project(bloomery VERSION 0.1.0 LANGUAGES CXX)

option(BLOOMERY_SERVER "Build the programs, and not only the library bloomery::filter" ${PROJECT_IS_TOP_LEVEL})
option(BLOOMERY_TESTS "Build the tests and benchmarks" OFF)
option(BLOOMERY_WERROR "Treat warnings in the source as errors" OFF)
option(BLOOMERY_FUZZ "Link the fuzz targets with libFuzzer; needs clang" OFF)
set(BLOOMERY_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)

add_subdirectory(common/filter)
if(NOT BLOOMERY_SERVER)
  return()
endif()

foreach(room common/base common/wire common/protocol common/cluster common/cluster/client common/net node router cli)
  add_subdirectory(${room})
endforeach()
add_subdirectory(bench)
add_subdirectory(deploy/package)

if(BLOOMERY_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
