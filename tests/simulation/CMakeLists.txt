bloomery_library(bloomery_simulation describe.cpp directory.cpp drive.cpp etcd_model.cpp network.cpp node_process.cpp
                 platform.cpp process.cpp world.cpp
                 accidents.cpp auditor.cpp checkup.cpp churn.cpp consumers.cpp faults.cpp ledger.cpp lull.cpp
                 probes.cpp rebuilder.cpp simulation.cpp stories.cpp swapper.cpp table_model.cpp trial.cpp workload.cpp)
target_link_libraries(bloomery_simulation PUBLIC bloomery_serving bloomery_router bloomery_cluster PRIVATE bloomery_node)
set_source_files_properties(describe.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(simulate main.cpp)
bloomery_source(simulate)
target_link_libraries(simulate PRIVATE bloomery_simulation)

# scripts/break-rules writes these. The linker takes their definitions over those in the libraries.
set(broken filter replication serving shard storage)
list(TRANSFORM broken REPLACE ".+" "${CMAKE_CURRENT_BINARY_DIR}/broken_\\0.cpp")
set_source_files_properties(${broken} PROPERTIES GENERATED ON
                            INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/broken_headers)
add_executable(simulate_broken EXCLUDE_FROM_ALL main.cpp ${broken})
target_compile_options(simulate_broken PRIVATE -Og)
target_link_libraries(simulate_broken PRIVATE bloomery_simulation)
target_link_options(simulate_broken PRIVATE LINKER:--allow-multiple-definition)
set_target_properties(simulate simulate_broken PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

bloomery_test(simulation_test SOURCES claims_test.cpp cold_test.cpp healing_test.cpp rebuild_test.cpp simulation_test.cpp
              split_test.cpp traffic.cpp
              LIBRARIES bloomery_simulation)
bloomery_test(many_filters_test SOURCES idle_test.cpp many_test.cpp resize_test.cpp usage_test.cpp
              LIBRARIES bloomery_simulation)
bloomery_fuzz(node_frame LIBRARIES bloomery_serving)
bloomery_test(copies_test SOURCES cluster_test.cpp copies_test.cpp replication_test.cpp LIBRARIES bloomery_simulation)
bloomery_test(dump_story_test SOURCES dump_test.cpp LIBRARIES bloomery_simulation)
bloomery_test(quiet_damage_test SOURCES scrub_test.cpp traffic.cpp LIBRARIES bloomery_simulation)
