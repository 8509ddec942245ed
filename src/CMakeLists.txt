# A component is the sources of some folders. It is static and position-independent, so that it can go into a user's
# shared library.
function(millrace_component name)
  add_library(millrace_${name} STATIC)
  foreach(folder IN LISTS ARGN)
    file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cpp")
    target_sources(millrace_${name} PRIVATE ${sources})
    string(REPLACE / _ group ${folder})
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(millrace_${name} PROPERTIES UNITY_BUILD ${MILLRACE_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  add_library(Millrace::${name} ALIAS millrace_${name})
  set_target_properties(millrace_${name} PROPERTIES EXPORT_NAME ${name} POSITION_INDEPENDENT_CODE ON)
  target_compile_features(millrace_${name} PUBLIC cxx_std_20)
  target_compile_options(millrace_${name} PRIVATE -fno-semantic-interposition)
  target_include_directories(millrace_${name}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
  if(NOT PROJECT_IS_TOP_LEVEL)
    # Our headers then raise none of the including project's warnings.
    set_target_properties(millrace_${name} PROPERTIES SYSTEM ON)
  endif()
endfunction()

millrace_find_plain(Millrace::cli11 CLI/CLI.hpp)
millrace_find_plain(Millrace::xxhash xxhash.h)
millrace_find_plain(Millrace::beast boost/beast/http/read.hpp)

millrace_component(core base coders metrics options fs graph stage state checkpoint
  engine engine/plan engine/lanes engine/schedule engine/job engine/execute engine/recovery status control
  sdk transforms io dstream)
target_link_libraries(millrace_core
  PUBLIC fmt::fmt Millrace::allocator Millrace::boost_pfr Threads::Threads
  PRIVATE Millrace::utf8proc Millrace::zstd ZLIB::ZLIB LibArchive::LibArchive Iconv::Iconv simdjson::simdjson re2::re2
          $<BUILD_INTERFACE:Millrace::cli11> $<BUILD_INTERFACE:Millrace::xxhash> $<BUILD_INTERFACE:Millrace::beast>)

# conda-forge's libstdc++ is configured for an old C library, and so times every wait on a condition variable by the
# system's clock: a step back would stall the job for the length of the step. Debian's has this setting already. It is
# public because those waits are inline functions, which the linker takes from any one file.
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(pthread_cond_clockwait pthread.h MILLRACE_HAS_COND_CLOCKWAIT)
if(MILLRACE_HAS_COND_CLOCKWAIT)
  target_compile_definitions(millrace_core PUBLIC _GLIBCXX_USE_PTHREAD_COND_CLOCKWAIT=1)
endif()

# Alone, so that only a program that uses Regex loads RE2, only one that uses files loads libarchive, and the large
# headers of CLI11, Beast and simdjson are compiled seldom.
set_source_files_properties(transforms/regex.cpp fs/compression.cpp fs/contents.cpp fs/libarchive.cpp
  options/sources.cpp status/http_server.cpp io/valid_utf8.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# This is alone so that a program's own definition does not clash with it.
set_source_files_properties(base/aligned_alloc.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# Asio has fences, which GCC warns that ThreadSanitizer does not follow. The server has one thread.
set_source_files_properties(status/http_server.cpp PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)

# The status page is built into the library.
foreach(name index.html style.css main.js graph.js charts.js)
  string(MAKE_C_IDENTIFIER "page_${name}" variable)
  file(READ status/page/${name} ${variable})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS status/page/${name})
endforeach()
configure_file(status/page/page_files.h.in page/page_files.h @ONLY)
target_include_directories(millrace_core PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/page")

if(MILLRACE_LARGE_UNITS)
  include("${PROJECT_SOURCE_DIR}/cmake/LargeUnits.cmake")
endif()

millrace_component(testing testing)
target_link_libraries(millrace_testing PUBLIC Millrace::core)

if(MILLRACE_FORMATS)
  millrace_find_dependencies_of(formats)
  # Parquet is apart, so that a program without it does not load Arrow.
  millrace_component(formats connectors/formats connectors/parquet)
  target_link_libraries(millrace_formats
    PUBLIC Millrace::core
    PRIVATE Parquet::parquet_shared simdjson::simdjson simdutf::simdutf absl::strings absl::time re2::re2)
endif()

if(MILLRACE_KINESIS OR MILLRACE_CLOUD)
  millrace_find_dependencies_of(aws)
  millrace_component(aws connectors/aws)
  target_link_libraries(millrace_aws
    PUBLIC Millrace::core nlohmann_json::nlohmann_json
    PRIVATE aws-cpp-sdk-core CURL::libcurl absl::strings re2::re2)
endif()

if(MILLRACE_KINESIS)
  millrace_find_dependencies_of(kinesis)
  millrace_component(kinesis connectors/kinesis)
  target_link_libraries(millrace_kinesis
    PUBLIC Millrace::aws
    PRIVATE aws-cpp-sdk-core CURL::libcurl simdjson::simdjson simdutf::simdutf absl::strings absl::time re2::re2)
endif()

if(MILLRACE_CLOUD)
  millrace_find_dependencies_of(cloud)
  millrace_component(cloud connectors/cloud)
  target_link_libraries(millrace_cloud
    PUBLIC Millrace::aws
    PRIVATE aws-cpp-sdk-s3 CURL::libcurl OpenSSL::Crypto absl::crc32c absl::strings absl::time re2::re2)
  target_link_options(millrace_cloud INTERFACE LINKER:--undefined=millrace_cloud_is_linked)
endif()

if(MILLRACE_KAFKA)
  millrace_find_dependencies_of(kafka)
  millrace_component(kafka connectors/kafka)
  target_link_libraries(millrace_kafka PUBLIC Millrace::core PRIVATE Millrace::rdkafka ${CMAKE_DL_LIBS})
endif()

# It is apart from Kafka, so that only a program that logs in by IAM needs AWS's SDK.
if(TARGET millrace_kafka AND TARGET millrace_aws)
  millrace_component(msk connectors/msk)
  target_link_libraries(millrace_msk
    PUBLIC Millrace::kafka Millrace::aws
    PRIVATE aws-cpp-sdk-core absl::strings re2::re2)
endif()

# The portable component submits to Flink by HTTP.
if(MILLRACE_HTTP OR MILLRACE_PORTABLE)
  millrace_find_dependencies_of(http)
  millrace_component(http connectors/http)
  target_link_libraries(millrace_http PUBLIC Millrace::core PRIVATE CURL::libcurl)
endif()

if(MILLRACE_POSTGRES)
  millrace_find_dependencies_of(postgres)
  millrace_component(postgres connectors/postgres)
  target_link_libraries(millrace_postgres
    PUBLIC Millrace::formats
    PRIVATE PostgreSQL::PostgreSQL absl::strings absl::time simdutf::simdutf)
endif()

if(MILLRACE_MESSAGES)
  millrace_find_dependencies_of(messages)
  millrace_component(messages connectors/avro connectors/protobuf connectors/messages)
  target_link_libraries(millrace_messages
    PUBLIC Millrace::formats
    PRIVATE Millrace::http protobuf::libprotobuf Snappy::snappy Millrace::zstd Millrace::deflate nlohmann_json::nlohmann_json
            simdutf::simdutf absl::strings absl::time)
endif()

if(MILLRACE_COMMAND)
  find_package(nlohmann_json CONFIG REQUIRED)
  millrace_component(inspect inspect)
  target_link_libraries(millrace_inspect PUBLIC Millrace::core nlohmann_json::nlohmann_json PRIVATE Millrace::utf8proc)

  file(GLOB sources CONFIGURE_DEPENDS command/*.cpp)
  add_executable(millrace_command ${sources})
  set_target_properties(millrace_command PROPERTIES OUTPUT_NAME millrace UNITY_BUILD ${MILLRACE_UNITY_BUILD})
  target_include_directories(millrace_command PRIVATE .)
  target_link_libraries(millrace_command PRIVATE Millrace::core Millrace::cli11 $<TARGET_NAME_IF_EXISTS:millrace_cloud>)
  target_link_libraries(millrace_command PRIVATE Millrace::inspect)
  target_compile_definitions(millrace_command PRIVATE MILLRACE_VERSION="${PROJECT_VERSION}")

  # The starter project is built into the command, for `millrace new`.
  set(starter_files "")
  foreach(path CMakeLists.txt main.cpp README.md .gitignore deploy/Dockerfile deploy/my_job.service deploy/kubernetes.yaml)
    file(READ "${PROJECT_SOURCE_DIR}/starter/${path}" text)
    string(APPEND starter_files "    StarterFile{\"${path}\", R\"starter(${text})starter\"},\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/starter/${path}")
  endforeach()
  configure_file(command/starter_files.h.in starter/starter_files.h @ONLY)
  target_include_directories(millrace_command PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/starter")
  target_link_libraries(millrace_command PRIVATE re2::re2)
endif()

if(MILLRACE_PORTABLE)
  millrace_find_dependencies_of(portable)
  include("${PROJECT_SOURCE_DIR}/cmake/BeamProtos.cmake")

  millrace_component(portable beam/portable beam/harness beam/submit beam/flink beam/start)
  target_link_libraries(millrace_portable
    PUBLIC Millrace::core
    PRIVATE $<BUILD_INTERFACE:millrace_beam_protos> gRPC::grpc++ protobuf::libprotobuf absl::strings
            Millrace::http nlohmann_json::nlohmann_json LibArchive::LibArchive)
  target_link_options(millrace_portable INTERFACE LINKER:--undefined=millrace_portable_is_linked)

  file(GLOB sources CONFIGURE_DEPENDS beam/boot/*.cpp)
  add_executable(millrace_boot ${sources})
  set_target_properties(millrace_boot PROPERTIES EXPORT_NAME boot UNITY_BUILD ${MILLRACE_UNITY_BUILD})
  target_include_directories(millrace_boot PRIVATE .)
  target_include_directories(millrace_boot SYSTEM PRIVATE "${PROJECT_BINARY_DIR}/beam")
  target_link_libraries(millrace_boot PRIVATE Millrace::portable gRPC::grpc++)
endif()

# It is apart from the runners, so that only a program whose structs cross to another language needs the formats.
if(TARGET millrace_portable AND TARGET millrace_formats)
  millrace_component(expansion beam/rows beam/expansion)
  target_include_directories(millrace_expansion SYSTEM PRIVATE "${PROJECT_BINARY_DIR}/beam")
  target_link_libraries(millrace_expansion
    PUBLIC Millrace::portable Millrace::formats
    PRIVATE gRPC::grpc++ protobuf::libprotobuf absl::strings re2::re2)

  # Java's expansion service is built into the library, as source.
  file(READ beam/expansion/PrivateExpansionService.java java_service)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS beam/expansion/PrivateExpansionService.java)
  configure_file(beam/expansion/java_service_source.h.in java/java_service_source.h @ONLY)
  target_include_directories(millrace_expansion PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/java")
endif()
