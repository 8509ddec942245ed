foreach(job status_job clock_job ledger_job)
  millrace_program(${job} ${job}.cpp)
  target_compile_options(${job} PRIVATE -O0)
endforeach()
target_include_directories(ledger_job PRIVATE ..)

millrace_program(status_parts parts_test.cpp)
target_include_directories(status_parts PRIVATE "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(status_parts PRIVATE GTest::gmock_main)
target_compile_options(status_parts PRIVATE -O0)
add_test(NAME Status.parts COMMAND status_parts)

add_custom_target(status_tests
  DEPENDS status_job clock_job ledger_job status_parts step_clock wordcount_core sales_totals_core)

millrace_service_tests(Status)
