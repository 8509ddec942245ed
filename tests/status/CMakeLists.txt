millrace_program(status_job status_job.cpp)
target_compile_options(status_job PRIVATE -O0)
millrace_program(clock_job clock_job.cpp)
target_compile_options(clock_job PRIVATE -O0)
add_custom_target(status_tests DEPENDS status_job clock_job step_clock wordcount_core sales_totals_core)

millrace_service_tests(Status)
