add_executable(http_client_tests client_test.cpp)
target_link_libraries(http_client_tests PRIVATE test_support Millrace::http)

add_custom_target(http_tests DEPENDS http_client_tests)

millrace_service_tests(Http)
