find_package(nlohmann_json CONFIG REQUIRED)
millrace_program(state_job state_job.cpp)
target_link_libraries(state_job PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(state_job PRIVATE -O0)
add_custom_target(inspect_tests DEPENDS state_job millrace_command fixture_job postgres_source_job)

millrace_service_tests(Inspect)
