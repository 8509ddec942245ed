function(millrace_runner_program name)
  add_executable(${name} ${ARGN})
  target_include_directories(${name} PRIVATE ..)
  target_link_libraries(${name} PRIVATE Millrace::testing Millrace::portable)
  target_compile_options(${name} PRIVATE -O0)
endfunction()

millrace_runner_program(model_suite model_suite.cpp bounded_cases.cpp unbounded_cases.cpp time_cases.cpp)
set_target_properties(model_suite PROPERTIES UNITY_BUILD ON)
millrace_runner_program(trial_job trial_job.cpp)
millrace_runner_program(stream_job stream_job.cpp)

add_executable(harness_tests harness_test.cpp)
target_include_directories(harness_tests SYSTEM PRIVATE "${PROJECT_BINARY_DIR}/beam")
target_link_libraries(harness_tests PRIVATE test_support Millrace::portable)
gtest_discover_tests(harness_tests DISCOVERY_MODE PRE_TEST)

add_custom_target(runner_tests DEPENDS harness_tests model_suite trial_job stream_job millrace_command millrace_boot wordcount wordcount_core nexmark)

foreach(runner Submitting Prism Flink FlinkByHand Spark Dataflow)
  set(only "")
  if(runner STREQUAL FlinkByHand)
    set(only CONFIGURATIONS Soak)
  endif()
  add_test(NAME Runners.${runner} COMMAND python "${CMAKE_CURRENT_SOURCE_DIR}/runners_test.py" ${runner} ${only})
  set_tests_properties(Runners.${runner} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 3000 ENVIRONMENT
    "PYTHONPATH=${PROJECT_SOURCE_DIR}/tools/runners;MILLRACE_CONFORMANCE_DIR=${MILLRACE_CONFORMANCE_DIR}")
endforeach()
# Their heartbeats and time-outs assume that they have the machine.
set_tests_properties(Runners.Flink Runners.FlinkByHand Runners.Spark PROPERTIES PROCESSORS 2)

target_sources(harness_tests PRIVATE sharing_test.cpp)
millrace_runner_program(straggler_job straggler_job.cpp)
add_dependencies(runner_tests straggler_job)
add_test(NAME Sharing.Prism COMMAND python "${CMAKE_CURRENT_SOURCE_DIR}/sharing_test.py" Prism)
add_test(NAME Sharing.Dataflow COMMAND python "${CMAKE_CURRENT_SOURCE_DIR}/sharing_test.py" Dataflow)
set_tests_properties(Sharing.Prism Sharing.Dataflow PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600
  ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/tools/runners")
