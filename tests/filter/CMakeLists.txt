bloomery_test(filter_test SOURCES accuracy_test.cpp bloom_test.cpp sizing_test.cpp LIBRARIES bloomery_filter)
set_source_files_properties(accuracy_test.cpp PROPERTIES COMPILE_OPTIONS -O1)
