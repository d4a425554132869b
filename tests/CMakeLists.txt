include(GoogleTest)
include(${PROJECT_SOURCE_DIR}/cmake/fuzz.cmake)

# What runs under ThreadSanitizer: the tests of parts that have threads, and of servers under load.
set(threaded disk_test etcd_store_test faults_test filter_file_test http_server_test net_test resp_test service_test
             tokens_test)
add_custom_target(threaded_tests)

# bloomery_test(NAME SOURCES ... LIBRARIES ...) makes one program, and one CTest entry for each test in it.
function(bloomery_test name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${ARG_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  # Optimising a test takes longer than running it.
  target_compile_options(${name} PRIVATE -O0)
  bloomery_unity(${name})
  target_link_libraries(${name} PRIVATE ${ARG_LIBRARIES} GTest::gmock GTest::gtest_main)
  set(label plain)
  if(name IN_LIST threaded)
    set(label threaded)
    add_dependencies(threaded_tests ${name})
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 300 LABELS ${label})
endfunction()

file(GLOB areas CONFIGURE_DEPENDS */CMakeLists.txt */*/CMakeLists.txt)
foreach(area ${areas})
  cmake_path(GET area PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
