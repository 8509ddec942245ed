foreach(job sink_job)
  add_executable(postgres_${job} ${job}.cpp)
  target_link_libraries(postgres_${job} PRIVATE Millrace::postgres)
  target_compile_options(postgres_${job} PRIVATE -O0)
endforeach()

add_custom_target(postgres_tests DEPENDS postgres_sink_job)

millrace_service_tests(Postgres)
