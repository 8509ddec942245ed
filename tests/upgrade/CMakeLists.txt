file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(fixture_job ${sources})
target_link_libraries(fixture_job PRIVATE Millrace::formats Millrace::kafka Millrace::kinesis)
target_compile_options(fixture_job PRIVATE -O0)
set_target_properties(fixture_job PROPERTIES UNITY_BUILD ON)
add_dependencies(fixture_job step_clock)

millrace_service_tests(Upgrade)
