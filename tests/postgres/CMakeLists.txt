add_custom_target(postgres_tests)
foreach(job sink_job source_job lookup_job)
  add_executable(postgres_${job} ${job}.cpp)
  target_link_libraries(postgres_${job} PRIVATE Millrace::postgres)
  target_compile_options(postgres_${job} PRIVATE -O0)
  add_dependencies(postgres_tests postgres_${job})
endforeach()

millrace_service_tests(Postgres)
