# Only the preset "fuzz" can link these. Others have them so that the linter sees them.
file(GLOB sources CONFIGURE_DEPENDS *_fuzz.cpp)
foreach(source IN LISTS sources)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(${name} "${source}" entry.cpp)
  target_include_directories(${name} PRIVATE .. "${PROJECT_SOURCE_DIR}/src")
  target_link_libraries(${name} PRIVATE Millrace::core)
  target_compile_options(${name} PRIVATE -O1)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endforeach()

# Optimising all of the engine under the sanitizers would take much longer than it saves.
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  target_compile_options(millrace_formats PRIVATE -O1)
endif()

foreach(name csv json date number)
  target_link_libraries(${name}_fuzz PRIVATE Millrace::formats)
endforeach()

find_package(OpenSSL REQUIRED)
target_link_libraries(aggregate_fuzz PRIVATE Millrace::kinesis OpenSSL::Crypto)

foreach(name avro protobuf)
  target_link_libraries(${name}_fuzz PRIVATE Millrace::messages)
endforeach()
