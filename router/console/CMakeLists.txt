# Each file becomes a row of the table in console_routes.cpp. Editing one makes the next build configure again.
file(GLOB assets CONFIGURE_DEPENDS assets/*.html assets/*.css assets/*.js assets/*.svg)
set(rows "")
foreach(file ${assets} ${CMAKE_CURRENT_SOURCE_DIR}/openapi.json)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  cmake_path(GET file FILENAME name)
  file(READ ${file} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND rows "EmbeddedFile{\"${name}\", \"${escaped}\"sv},\n")
endforeach()
file(GENERATE OUTPUT embedded_files.inc CONTENT "${rows}")

target_sources(bloomery_router_http PRIVATE console_routes.cpp forecast.cpp)
target_include_directories(bloomery_router_http PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# So that an edit to the console compiles nothing else.
set_source_files_properties(console_routes.cpp TARGET_DIRECTORY bloomery_router_http
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
