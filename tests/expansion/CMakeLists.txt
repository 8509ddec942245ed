add_executable(row_tests row_test.cpp)
target_include_directories(row_tests SYSTEM PRIVATE "${PROJECT_BINARY_DIR}/beam")
target_link_libraries(row_tests PRIVATE test_support Millrace::expansion yaml-cpp::yaml-cpp)
gtest_discover_tests(row_tests DISCOVERY_MODE PRE_TEST)

foreach(program trial_service java_caller)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE Millrace::expansion)
  target_compile_options(${program} PRIVATE -O0)
endforeach()

add_custom_target(expansion_tests DEPENDS row_tests trial_service java_caller log_transforms millrace_boot)

function(millrace_language_test name script)
  add_test(NAME Languages.${name} COMMAND python "${CMAKE_CURRENT_SOURCE_DIR}/${script}" ${name} ${ARGN})
  set(root "${PROJECT_SOURCE_DIR}")
  set_tests_properties(Languages.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 3000
    ENVIRONMENT "PYTHONPATH=${root}/tools/runners:${root}/tools/services:${root}/tests/portable:${root}/python")
endfunction()

millrace_language_test(Expanding serving_test.py)
millrace_language_test(ServingOnPrism serving_test.py)
millrace_language_test(ServingOnFlink serving_test.py CONFIGURATIONS Soak)
millrace_language_test(Refusing calling_test.py)
millrace_language_test(CallingOnPrism calling_test.py CONFIGURATIONS Soak)
millrace_language_test(CallingOnFlink calling_test.py CONFIGURATIONS Soak)
set_tests_properties(Languages.ServingOnFlink Languages.CallingOnFlink PROPERTIES PROCESSORS 2)
