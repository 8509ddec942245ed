# Finds what Millrace's users link with. Read by the build and by the installed package.
find_package(Threads REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(ZLIB REQUIRED)
find_package(LibArchive REQUIRED)
find_package(simdjson CONFIG REQUIRED)

# The C library has an iconv, but where GNU's is installed beside our other libraries, its header is the one found.
if(NOT DEFINED Iconv_IS_BUILT_IN AND EXISTS "${LibArchive_INCLUDE_DIR}/libcharset.h")
  set(Iconv_IS_BUILT_IN FALSE)
endif()
find_package(Iconv REQUIRED)

# For libraries that Debian ships without a CMake package.
function(millrace_find_plain target header)
  if(TARGET ${target})
    return()
  endif()
  string(MAKE_C_IDENTIFIER "${target}" variable)
  find_path(${variable}_INCLUDE_DIR ${header} REQUIRED)
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE "${${variable}_INCLUDE_DIR}")
  foreach(library IN LISTS ARGN)
    find_library(${variable}_LIBRARY ${library} REQUIRED)
    target_link_libraries(${target} INTERFACE "${${variable}_LIBRARY}")
  endforeach()
endfunction()

millrace_find_plain(Millrace::boost_pfr boost/pfr/core.hpp)
millrace_find_plain(Millrace::utf8proc utf8proc.h utf8proc)
millrace_find_plain(Millrace::zstd zstd.h zstd)

# A recent RE2 needs Abseil too, which only its package knows.
find_package(re2 CONFIG QUIET)
millrace_find_plain(re2::re2 re2/re2.h re2)

# Workers free what other workers allocated, which the C library's allocator does slowly and under locks. So a program
# gets jemalloc, if that is installed. A shared library never does, since the program that loads it has its own.
option(MILLRACE_JEMALLOC "Link programs with jemalloc, if it is installed" ON)
if(NOT TARGET Millrace::allocator)
  add_library(Millrace::allocator INTERFACE IMPORTED)
  find_library(Millrace_jemalloc_LIBRARY jemalloc)
  if(MILLRACE_JEMALLOC AND Millrace_jemalloc_LIBRARY)
    set(millrace_is_program "$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>")
    target_link_libraries(Millrace::allocator INTERFACE "$<${millrace_is_program}:${Millrace_jemalloc_LIBRARY}>")
    # Its shared libraries need the definition in src/base/aligned_alloc.cpp, even if the program itself does not.
    target_link_options(Millrace::allocator INTERFACE "$<${millrace_is_program}:LINKER:--undefined=aligned_alloc>")
  endif()
endif()

# What the optional components need beyond that.
set(millrace_packages_of_portable Protobuf gRPC nlohmann_json)
set(millrace_packages_of_formats Arrow Parquet absl simdutf)
set(millrace_packages_of_aws aws-cpp-sdk-core absl nlohmann_json)
set(millrace_packages_of_kinesis simdutf)
set(millrace_packages_of_cloud aws-cpp-sdk-s3)
set(millrace_packages_of_messages Protobuf Snappy nlohmann_json)

macro(millrace_find_dependencies_of component)
  foreach(package IN LISTS millrace_packages_of_${component})
    find_package(${package} CONFIG REQUIRED)
  endforeach()
  if("${component}" STREQUAL "aws")
    find_package(CURL REQUIRED)
    find_package(OpenSSL REQUIRED)
  elseif("${component}" STREQUAL "kafka")
    millrace_find_plain(Millrace::rdkafka librdkafka/rdkafka.h rdkafka)
  elseif("${component}" STREQUAL "http")
    find_package(CURL REQUIRED)
  elseif("${component}" STREQUAL "postgres")
    find_package(PostgreSQL REQUIRED)
  elseif("${component}" STREQUAL "messages")
    millrace_find_plain(Millrace::deflate libdeflate.h deflate)
  endif()
endmacro()
