find_package(absl REQUIRED)

millrace_program(wordcount_loop wordcount/loop.cpp)
target_link_libraries(wordcount_loop PRIVATE absl::flat_hash_map)
millrace_program(make_distinct_words wordcount/make_distinct_words.cpp)
millrace_program(spill_job spill/spill_job.cpp)
millrace_program(ten_elements startup/ten_elements.cpp)
millrace_program(streaming_job streaming/streaming_job.cpp)
millrace_program(large_state streaming/large_state.cpp)
millrace_program(shuffled_wordcount portable/shuffled_wordcount.cpp)
target_link_libraries(shuffled_wordcount PRIVATE Millrace::portable)

# What `./dev bench NAME` builds.
add_custom_target(bench_wordcount DEPENDS wordcount_core wordcount_loop make_distinct_words)
add_custom_target(bench_spill DEPENDS spill_job)
add_custom_target(bench_streaming DEPENDS streaming_job large_state windowed_wordcount_core)
add_custom_target(bench_portable DEPENDS wordcount shuffled_wordcount millrace_boot)
add_custom_target(bench_startup DEPENDS ten_elements)
