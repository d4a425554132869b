bloomery_test(cli_test SOURCES claim_test.cpp client_test.cpp flags_test.cpp layout_test.cpp load_test.cpp
                               many_test.cpp rebuild_test.cpp safety_test.cpp
              LIBRARIES bloomery_commands bloomery_test_support)
target_compile_definitions(cli_test PRIVATE RECIPES="${PROJECT_SOURCE_DIR}/docs/recipes.md")
add_dependencies(cli_test bloomery)
bloomery_fuzz(flags LIBRARIES bloomery_flags)
bloomery_fuzz(key_lines LIBRARIES bloomery_key_text)
