get_target_property(fmt_includes fmt::fmt INTERFACE_INCLUDE_DIRECTORIES)
set(compile_blocks python "${CMAKE_CURRENT_SOURCE_DIR}/compile_blocks.py")
# A block may end without using what it made.
set(compiler "${CMAKE_CXX_COMPILER}" -std=c++20 -Wall -Wextra -Wpedantic -Wconversion -Werror -Wno-unused
             "-I${PROJECT_SOURCE_DIR}/include" -isystem "${fmt_includes}" -isystem "${Millrace__boost_pfr_INCLUDE_DIR}")

set(pages README.md starter/README.md docs)
add_test(NAME Docs.BlocksCompile
  COMMAND ${compile_blocks} ${pages} -- ${compiler} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
add_test(NAME Docs.BrokenBlockFailsAtItsLine
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/broken_test.sh" ${compiler})
add_test(NAME Docs.BlocksBuildAlone CONFIGURATIONS Soak
  COMMAND python "${CMAKE_CURRENT_SOURCE_DIR}/link_blocks.py" "${PROJECT_BINARY_DIR}" ${pages}
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
set_tests_properties(Docs.BlocksBuildAlone PROPERTIES TIMEOUT 3000)

add_test(NAME Docs.Site COMMAND "${PROJECT_SOURCE_DIR}/dev" docs --check)

# The tutorial's programs are built from the page itself.
set(tutorial "${PROJECT_SOURCE_DIR}/docs/tutorial.md")
foreach(number 1 2)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/tutorial_${number}")
  file(MAKE_DIRECTORY "${folder}")
  add_custom_command(OUTPUT "${folder}/main.cpp" DEPENDS "${tutorial}" blocks.py
    COMMAND python "${CMAKE_CURRENT_SOURCE_DIR}/blocks.py" "${tutorial}" ${number} "${folder}/main.cpp")
  millrace_program(tutorial_${number} "${folder}/main.cpp")
  # An error names its source file as the compiler was given it.
  target_compile_options(tutorial_${number} PRIVATE -O0 "-fmacro-prefix-map=${folder}/=")
  set_target_properties(tutorial_${number} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endforeach()
add_custom_target(docs_tests DEPENDS tutorial_1 tutorial_2 millrace_command)
add_test(NAME Docs.Tutorial
  COMMAND python "${CMAKE_CURRENT_SOURCE_DIR}/tutorial_test.py" "${tutorial}" "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
          $<TARGET_FILE:tutorial_1> $<TARGET_FILE:tutorial_2>)
