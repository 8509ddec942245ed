find_package(PostgreSQL REQUIRED)
add_executable(kinesis_job kinesis_job.cpp)
target_link_libraries(kinesis_job PRIVATE Millrace::kinesis Millrace::portable PostgreSQL::PostgreSQL)
target_compile_options(kinesis_job PRIVATE -O0)

add_executable(kinesis_cluster_worker cluster_worker.cpp)
target_include_directories(kinesis_cluster_worker PRIVATE "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(kinesis_cluster_worker PRIVATE Millrace::kinesis)
target_compile_options(kinesis_cluster_worker PRIVATE -O0)

add_executable(kinesis_unit_tests parts_test.cpp)
target_link_libraries(kinesis_unit_tests PRIVATE test_support Millrace::kinesis)
gtest_discover_tests(kinesis_unit_tests DISCOVERY_MODE PRE_TEST)

add_custom_target(kinesis_tests DEPENDS kinesis_job kinesis_cluster_worker kinesis_unit_tests kinesis_tail_core kinesis_clicks_core millrace_boot)

millrace_service_tests(Kinesis)
set_tests_properties(Kinesis.flink PROPERTIES PROCESSORS 2)
