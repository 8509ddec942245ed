file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(message_tests ${sources})
target_link_libraries(message_tests PRIVATE test_support Millrace::messages)
gtest_discover_tests(message_tests DISCOVERY_MODE PRE_TEST)

add_custom_target(messages_tests DEPENDS message_tests)
