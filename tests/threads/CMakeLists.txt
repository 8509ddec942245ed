# These run again, under ThreadSanitizer, those tests of the connectors and the harness that keep the most threads busy.
add_custom_target(thread_tests DEPENDS kinesis_job connector_job kafka_job cloud_tests harness_tests)

add_library(abseil_mutex OBJECT abseil_mutex.cpp)
find_package(absl CONFIG REQUIRED)
target_link_libraries(abseil_mutex PRIVATE absl::base)
foreach(program kinesis_job connector_job harness_tests)
  target_link_libraries(${program} PRIVATE abseil_mutex)
endforeach()

function(millrace_thread_test name)
  add_test(NAME Threads.${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/fail_on_races.sh" ${ARGN})
  set(root "${PROJECT_SOURCE_DIR}")
  set(python_path "${root}/tools/runners:${root}/tools/services:${root}/tests/support:${root}/tests/kinesis")
  set_tests_properties(Threads.${name} PROPERTIES LABELS threads SKIP_RETURN_CODE 77 TIMEOUT 3000
    ENVIRONMENT "PYTHONPATH=${python_path};MILLRACE_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
endfunction()

set(tests "${PROJECT_SOURCE_DIR}/tests")
millrace_thread_test(KinesisFaults python "${tests}/kinesis/faults_test.py"
  Reading.test_every_storage_level_outlasts_a_sink_that_blocks_past_iterator_expiry
  Writing.test_resends_only_what_failed_and_keeps_each_keys_order)
millrace_thread_test(KinesisCrashes python "${tests}/kinesis/crashes_test.py"
  Crashes.test_from_the_table_alone_nothing_is_lost)
millrace_thread_test(KinesisShards python "${tests}/kinesis/times_test.py"
  Watermarks.test_waiting_children_hold_it_and_a_backlog_moves_it
  Watermarks.test_status_has_the_lag_of_each_shard_and_names_the_one_that_holds_it)
millrace_thread_test(Kafka python "${tests}/connectors/kafka_test.py"
  Kafka.test_kills_of_the_job_and_new_partitions
  Kafka.test_small_memory_limit_loses_nothing_and_takes_a_larger_record)
millrace_thread_test(KafkaFaults python "${tests}/connectors/kafka_faults_test.py"
  Errors.test_those_of_fetches_that_may_pass_are_outlasted
  Tokens.test_they_are_renewed_through_failures_and_never_shown)
millrace_thread_test(Stores python "${tests}/connectors/store_faults_test.py"
  S3.test_requests_overlap_and_each_small_file_is_fetched_once
  S3.test_workers_meet_the_region_redirect_together
  S3.test_requests_follow_the_memory_limit
  Gcs.test_requests_overlap_and_each_small_file_is_fetched_once)
millrace_thread_test(Prefetcher $<TARGET_FILE:cloud_tests>)
millrace_thread_test(Harness $<TARGET_FILE:harness_tests>)
millrace_thread_test(Prism python "${CMAKE_CURRENT_SOURCE_DIR}/harness_test.py")
