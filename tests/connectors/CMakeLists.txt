add_executable(connector_job connector_job.cpp)
target_link_libraries(connector_job PRIVATE Millrace::formats Millrace::cloud Millrace::kafka Millrace::portable)
target_compile_options(connector_job PRIVATE -O0)

add_executable(types_job types_job.cpp)
target_link_libraries(types_job PRIVATE Millrace::formats)
target_compile_options(types_job PRIVATE -O0)

add_executable(kafka_job kafka_job.cpp)
target_link_libraries(kafka_job PRIVATE Millrace::msk)
target_compile_options(kafka_job PRIVATE -O0)

add_executable(kafka_sink_job kafka_sink_job.cpp)
target_link_libraries(kafka_sink_job PRIVATE Millrace::kafka Millrace::portable)
target_compile_options(kafka_sink_job PRIVATE -O0)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(formats_tests ${sources})
target_link_libraries(formats_tests PRIVATE test_support Millrace::formats)
gtest_discover_tests(formats_tests DISCOVERY_MODE PRE_TEST)

file(GLOB sources CONFIGURE_DEPENDS cloud/*_test.cpp)
add_executable(cloud_tests ${sources})
target_link_libraries(cloud_tests PRIVATE test_support Millrace::cloud)
gtest_discover_tests(cloud_tests DISCOVERY_MODE PRE_TEST)

add_custom_target(connector_tests DEPENDS connector_job types_job cloud_tests kinesis_tail_core millrace_boot formats_tests sales_totals_core enrich_logs_core sales_totals wordcount)

add_dependencies(connector_tests kafka_job kafka_sink_job)

millrace_service_tests(Connectors)
