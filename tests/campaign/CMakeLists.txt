add_executable(operator_job operator_job.cpp)
target_link_libraries(operator_job PRIVATE Millrace::formats)
target_compile_options(operator_job PRIVATE -O0)
add_dependencies(operator_job step_clock millrace_command)

millrace_service_test(Campaign.sequences campaign.py)
millrace_service_test(Campaign.oracle oracle_test.py)
