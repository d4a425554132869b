# Linked with nothing else, which shows that replication needs no filter.
bloomery_test(replication_test SOURCES cluster.cpp commit_test.cpp election_test.cpp epoch_history_test.cpp
              recovery_test.cpp slow_disk_test.cpp LIBRARIES bloomery_replication)

add_test(NAME Replication.IncludesNothingOfFilters
         COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${CMAKE_CURRENT_SOURCE_DIR}/includes.cmake)
set_tests_properties(Replication.IncludesNothingOfFilters PROPERTIES LABELS plain)
