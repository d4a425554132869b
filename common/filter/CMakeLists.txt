bloomery_library(bloomery_filter *.cpp core/*.cpp kinds/*.cpp kinds/*/*.cpp library/*.cpp)
# g++ -Og cannot inline what xxHash's streaming calls demand.
set_source_files_properties(core/file_version.cpp core/page_hash.cpp
                            PROPERTIES COMPILE_DEFINITIONS XXH_NO_INLINE_HINTS=1 SKIP_UNITY_BUILD_INCLUSION ON)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|amd64|AMD64")
  # They pass vectors between functions, so each is compiled whole for its instruction set. hash.cpp picks one.
  target_sources(bloomery_filter PRIVATE core/xxh3/avx2.cpp core/xxh3/avx512.cpp)
  set_source_files_properties(core/xxh3/avx2.cpp PROPERTIES COMPILE_OPTIONS -mavx2)
  set_source_files_properties(core/xxh3/avx512.cpp PROPERTIES COMPILE_OPTIONS "-mavx512bw;-mavx512dq")
endif()
add_library(bloomery::filter ALIAS bloomery_filter)
set_target_properties(bloomery_filter PROPERTIES EXPORT_NAME filter)
target_compile_features(bloomery_filter PUBLIC cxx_std_20)
target_compile_definitions(bloomery_filter PRIVATE XXH_INLINE_ALL)
target_include_directories(bloomery_filter PRIVATE ${xxhash_INCLUDE_DIRS} ${murmurhash_INCLUDE_DIRS})
target_sources(bloomery_filter PUBLIC FILE_SET HEADERS BASE_DIRS include
               FILES include/bloomery/filter.hpp include/bloomery/filter_file.hpp include/bloomery/filter_types.hpp)
target_link_libraries(bloomery_filter PRIVATE ${murmurhash_LINK_LIBRARIES})

# So that it can go into a shared library, such as a binding for another language.
set_target_properties(bloomery_filter PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)

if(NOT PROJECT_IS_TOP_LEVEL)
  # Another project sees the public headers alone.
  set_property(TARGET bloomery_filter PROPERTY INTERFACE_INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR}/include)
  return()
endif()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/bloomery)
write_basic_package_version_file(bloomery-config-version.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS bloomery_filter EXPORT bloomery FILE_SET HEADERS)
install(EXPORT bloomery NAMESPACE bloomery:: FILE bloomery-config.cmake DESTINATION ${package_folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/bloomery-config-version.cmake DESTINATION ${package_folder})
