bloomery_test(flags_test SOURCES flags_test.cpp LIBRARIES bloomery_flags bloomery_test_support)
bloomery_fuzz(flags LIBRARIES bloomery_flags)

bloomery_test(client_test SOURCES client_test.cpp safety_test.cpp LIBRARIES bloomery_commands bloomery_test_support)
target_compile_definitions(client_test PRIVATE RECIPES="${PROJECT_SOURCE_DIR}/docs/recipes.md")
add_dependencies(client_test bloomery)
bloomery_fuzz(key_lines LIBRARIES bloomery_key_text)
