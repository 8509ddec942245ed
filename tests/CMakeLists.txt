find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)

set(MILLRACE_CONFORMANCE_DIR "${PROJECT_SOURCE_DIR}/../shared/conformance" CACHE PATH
    "Holds Apache Beam's test data; the tests that need them are skipped without it")

add_library(test_support INTERFACE)
target_include_directories(test_support INTERFACE . "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(test_support INTERFACE Millrace::testing GTest::gmock_main rapidcheck)
target_compile_definitions(test_support INTERFACE CONFORMANCE_DIR="${MILLRACE_CONFORMANCE_DIR}")
# Optimising the tests' many instantiations would take longer than it saves.
target_compile_options(test_support INTERFACE -O0)

# A test program is the sources of some folders, which mirror those of src/.
function(millrace_test_program name)
  list(TRANSFORM ARGN APPEND "/*_test.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE test_support)
  target_precompile_headers(${name} PRIVATE <gmock/gmock.h> <millrace/millrace.h>)
endfunction()

include(GoogleTest)
set(test_environment "RC_PARAMS=seed=1")

millrace_test_program(unit_tests base coders options fs)
target_link_libraries(unit_tests PRIVATE yaml-cpp::yaml-cpp re2::re2)

gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST PROPERTIES ENVIRONMENT ${test_environment})

option(MILLRACE_TEST_TRANSFORMS "Test the library of transforms, which nearly doubles a sanitizer's build" ON)
set(engine_folders stage state engine sdk io testing streaming checkpoint)
if(MILLRACE_TEST_TRANSFORMS)
  list(APPEND engine_folders transforms dstream)
endif()
millrace_test_program(engine_tests ${engine_folders})
target_link_libraries(engine_tests PRIVATE yaml-cpp::yaml-cpp)
target_compile_definitions(engine_tests PRIVATE FIXTURES_DIR="${CMAKE_CURRENT_SOURCE_DIR}/checkpoint/fixtures")
gtest_discover_tests(engine_tests DISCOVERY_MODE PRE_TEST PROPERTIES ENVIRONMENT ${test_environment} LABELS engine)

add_subdirectory(compile_errors)
add_subdirectory(docs)

# A script's status 77 says that it was skipped.
function(millrace_script_test name script)
  add_test(NAME ${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/${script}" ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

foreach(case king_lear bad_flags missing_input full_disk interrupt)
  millrace_script_test(WordCount.${case} programs/wordcount.sh ${case} $<TARGET_FILE:wordcount> "${MILLRACE_CONFORMANCE_DIR}")
endforeach()
foreach(case windowed_batch windowed_watch windowed_stop leaderboard sessions)
  millrace_script_test(Examples.${case} programs/streaming_examples.sh ${case} "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
endforeach()
add_test(NAME Examples.nexmark COMMAND python "${CMAKE_CURRENT_SOURCE_DIR}/programs/nexmark_test.py" $<TARGET_FILE:nexmark>)
millrace_program(crash_job programs/crash_job.cpp)
millrace_program(kill_campaign programs/kill_campaign.cpp)
add_test(NAME Crash.TwentyKills COMMAND kill_campaign $<TARGET_FILE:crash_job> 20)
millrace_program(simulate simulation/simulate.cpp simulation/random_job.cpp)
target_include_directories(simulate PRIVATE . "${PROJECT_SOURCE_DIR}/src")
target_compile_options(simulate PRIVATE -Og)
add_test(NAME Simulation.RandomJobs COMMAND simulate 0 400)
millrace_script_test(Layers.PointOneWay layers.sh "${PROJECT_SOURCE_DIR}")
foreach(case conda_packages each_package_alone new_project fetch_content)
  millrace_script_test(Packaging.${case} packaging/run.sh ${case} "${PROJECT_SOURCE_DIR}" "${PROJECT_BINARY_DIR}")
endforeach()

add_library(step_clock MODULE support/step_clock.cpp)
target_link_libraries(step_clock PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(step_clock PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

add_subdirectory(portable)
add_subdirectory(expansion)

function(millrace_service_test name script)
  add_test(NAME ${name} COMMAND python "${CMAKE_CURRENT_SOURCE_DIR}/${script}")
  set(root "${PROJECT_SOURCE_DIR}")
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 3000
    ENVIRONMENT "PYTHONPATH=${root}/tools/runners:${root}/tools/services:${root}/tests/support:${root}/tests/kinesis")
endfunction()

# Each SUBJECT_test.py of the present folder becomes the test GROUP.SUBJECT.
function(millrace_service_tests group)
  file(GLOB scripts CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *_test.py)
  foreach(script IN LISTS scripts)
    string(REPLACE _test.py "" subject ${script})
    millrace_service_test(${group}.${subject} ${script})
  endforeach()
endfunction()

millrace_service_test(Runners.FlinkDeploy portable/deploy_test.py)
set_tests_properties(Runners.FlinkDeploy PROPERTIES PROCESSORS 2)

millrace_service_test(Crash.SortedFiles programs/sorted_kills_test.py)
millrace_program(time_job programs/time_job.cpp)
target_compile_options(time_job PRIVATE -O0)
millrace_service_test(Crash.InTime programs/time_kills_test.py)
millrace_service_test(Crash.Payments programs/payments_test.py)

add_subdirectory(kinesis)
add_subdirectory(connectors)
add_subdirectory(http)
add_subdirectory(postgres)
add_subdirectory(messages)
add_subdirectory(status)
add_subdirectory(upgrade)
add_subdirectory(inspect)
add_subdirectory(rollback)
add_subdirectory(campaign)
add_subdirectory(fuzz)

option(MILLRACE_TEST_THREADS "Add the tests that look for races in the connectors and the harness, for TSan" OFF)
if(MILLRACE_TEST_THREADS)
  add_subdirectory(threads)
endif()

add_custom_target(tests DEPENDS unit_tests engine_tests wordcount windowed_wordcount leaderboard sessions crash_job
                                runner_tests kinesis_tests connector_tests status_tests kill_campaign nexmark step_clock
                                fixture_job rollback_job operator_job simulate time_job payments_core
                                http_tests postgres_tests messages_tests inspect_tests docs_tests expansion_tests)
add_dependencies(tests millrace_installed)
