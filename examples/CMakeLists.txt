set(examples wordcount windowed_wordcount leaderboard sessions nexmark)
if(MILLRACE_DEVELOPER)
  list(APPEND examples kinesis_tail kinesis_clicks sales_totals enrich_logs payments)
endif()

# Each is linked with every component, and again as NAME_core, which is quick to build and to start.
foreach(example IN LISTS examples)
  add_library(${example}_code OBJECT ${example}/${example}.cpp)
  target_link_libraries(${example}_code PUBLIC Millrace::core)
  if(example MATCHES ^kinesis)
    target_link_libraries(${example}_code PUBLIC Millrace::kinesis)
  elseif(example MATCHES "sales_totals|enrich_logs")
    target_link_libraries(${example}_code PUBLIC Millrace::formats)
  elseif(example STREQUAL payments)
    target_link_libraries(payments_code PUBLIC Millrace::http Millrace::kafka Millrace::messages Millrace::postgres)
  endif()
  if(MILLRACE_DEVELOPER)
    add_executable(${example})
    target_link_libraries(${example} PRIVATE ${example}_code Millrace::portable Millrace::cloud)
  endif()
  add_executable(${example}_core EXCLUDE_FROM_ALL)
  target_link_libraries(${example}_core PRIVATE ${example}_code)
  set_target_properties(${example}_core PROPERTIES
    OUTPUT_NAME ${example} RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin/core")
endforeach()

# The benchmarks use Nexmark's events too.
add_library(nexmark_events STATIC nexmark/events.cpp nexmark/replay.cpp nexmark/run.cpp)
target_include_directories(nexmark_events PUBLIC nexmark)
target_link_libraries(nexmark_events PUBLIC Millrace::core)
target_sources(nexmark_code PRIVATE nexmark/bid_queries.cpp nexmark/join_queries.cpp)
target_link_libraries(nexmark_code PUBLIC nexmark_events)
# GCC wrongly suspects the moves of a variant that holds a string.
target_compile_options(nexmark_code PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

# This one is a service for other SDKs' pipelines, so it has no form that needs only the core.
if(MILLRACE_DEVELOPER)
  add_executable(log_transforms log_transforms/log_transforms.cpp)
  target_link_libraries(log_transforms PRIVATE Millrace::expansion)
endif()
