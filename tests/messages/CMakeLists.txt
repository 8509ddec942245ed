file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(message_tests ${sources})
target_link_libraries(message_tests PRIVATE test_support Millrace::messages)
gtest_discover_tests(message_tests DISCOVERY_MODE PRE_TEST)

add_executable(message_job message_job.cpp)
target_include_directories(message_job PRIVATE ..)
target_link_libraries(message_job PRIVATE Millrace::messages)
target_compile_options(message_job PRIVATE -O0)

add_custom_target(messages_tests DEPENDS message_tests message_job)

millrace_service_tests(Messages)
