# Compiles the core as a few large units, for a build that is made once and not edited. With a unit for each folder, a
# quarter of the time goes on reading the same headers and instantiating the same templates again.

# Compiles the sources that match the patterns FILES, and none of the patterns EXCEPT, as one unit with the OPTIONS.
function(millrace_large_unit name)
  cmake_parse_arguments(PARSE_ARGV 1 unit "" "" "FILES;EXCEPT;OPTIONS")
  file(GLOB sources ${unit_FILES})
  foreach(pattern IN LISTS unit_EXCEPT)
    file(GLOB excepted ${pattern})
    list(REMOVE_ITEM sources ${excepted})
  endforeach()
  set_source_files_properties(${sources} PROPERTIES HEADER_FILE_ONLY ON SKIP_UNITY_BUILD_INCLUSION ON)

  list(JOIN sources "\"\n#include \"" includes)
  set(unit "${CMAKE_CURRENT_BINARY_DIR}/units/${name}.cpp")
  file(CONFIGURE OUTPUT "${unit}" CONTENT "#include \"@includes@\"\n" @ONLY)
  target_sources(millrace_core PRIVATE "${unit}")
  set_source_files_properties("${unit}" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS "${unit_OPTIONS}")
endfunction()

block()
  # The examples run this code once for a job, a checkpoint or a file, or not at all, and never for each element.
  set(job_control
    base/error.cpp base/log.cpp base/loaded_libraries.cpp base/machine.cpp base/retry.cpp base/trust_store.cpp
    checkpoint/*.cpp coders/coder_tree.cpp coders/decimal_*.cpp coders/evolution.cpp coders/field_names.cpp
    control/*.cpp engine/*.cpp engine/job/input_files.cpp engine/plan/*.cpp engine/recovery/*.cpp
    fs/braces.cpp fs/glob.cpp graph/builder.cpp graph/source_identity.cpp options/*.cpp sdk/pipeline.cpp sdk/run_main.cpp
    stage/async_*.cpp stage/fusion.cpp status/*.cpp transforms/regex_*.cpp)
  set(file_control
    dstream/*.cpp io/bad_input.cpp io/earlier_output.cpp io/file_io.cpp io/input_guard.cpp
    io/key_ranges.cpp io/ledger.cpp io/look_*.cpp io/publish_*.cpp io/series_writer.cpp io/shard_template.cpp
    io/sorted_files.cpp io/transactional_sink.cpp io/valid_utf8.cpp io/watch_look.cpp)

  # So their own build spends little on optimising it. Any other build has the project's flags throughout.
  if(MILLRACE_FIRST_RUN)
    set(barely_optimised -Og)
    set_property(SOURCE transforms/regex.cpp APPEND PROPERTY COMPILE_OPTIONS ${barely_optimised})
  endif()

  # The optimised units come first, since the linker keeps the first copy of an inline function. The two units for files
  # are apart from the rest, so that a program that has no files does not load libarchive.
  millrace_large_unit(data
    FILES base/*.cpp coders/*.cpp metrics/*.cpp fs/*.cpp graph/*.cpp stage/*.cpp state/*.cpp
    EXCEPT ${job_control} base/aligned_alloc.cpp fs/compression.cpp fs/contents.cpp fs/libarchive.cpp)
  millrace_large_unit(files FILES io/*.cpp fs/contents.cpp fs/libarchive.cpp EXCEPT ${file_control})
  millrace_large_unit(engine
    FILES engine/lanes/*.cpp engine/schedule/*.cpp engine/job/*.cpp engine/execute/*.cpp sdk/*.cpp transforms/*.cpp
    EXCEPT ${job_control} transforms/regex.cpp)
  millrace_large_unit(job_control FILES ${job_control} EXCEPT checkpoint/data_file.cpp OPTIONS ${barely_optimised})
  millrace_large_unit(file_control FILES ${file_control} OPTIONS ${barely_optimised})
endblock()

# By default GCC stops to collect its garbage many times in such a unit. The number is in KiB.
target_compile_options(millrace_core PRIVATE $<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=1000000>)
# It would warn about a source's private types, since it takes any file that is included for a header.
target_compile_options(millrace_core PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
