set(BLOOMERY_GUAVA_JAR /usr/share/java/guava.jar CACHE FILEPATH "Guava, for the test of its files")

bloomery_test(library_test SOURCES library_test.cpp LIBRARIES bloomery::filter bloomery_test_support)
target_compile_definitions(library_test PRIVATE GUAVA_JAR="${BLOOMERY_GUAVA_JAR}"
                                                GUAVA_TOOL="${CMAKE_CURRENT_SOURCE_DIR}/GuavaTool.java")
add_dependencies(library_test bloomery)

# They make builds of their own, which no sanitizer would reach.
if(NOT BLOOMERY_SANITIZE)
  foreach(way installed fetched)
    add_test(NAME Library.example_${way}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/build_example.sh ${PROJECT_SOURCE_DIR} ${way})
    set_tests_properties(Library.example_${way} PROPERTIES TIMEOUT 300)
  endforeach()
endif()
