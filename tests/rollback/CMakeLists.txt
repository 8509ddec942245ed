add_executable(rollback_job rollback_job.cpp)
target_link_libraries(rollback_job PRIVATE Millrace::kafka Millrace::kinesis Millrace::cloud)
target_compile_options(rollback_job PRIVATE -O0)
add_dependencies(rollback_job millrace_command)

millrace_service_tests(Rollback)
