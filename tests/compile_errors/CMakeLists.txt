# Each `#ifdef CASE  // text` block of mistakes.cpp must give exactly one error, which contains the text.
file(STRINGS mistakes.cpp blocks REGEX "^#ifdef [A-Za-z]+ +// ")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS mistakes.cpp)
get_target_property(fmt_includes fmt::fmt INTERFACE_INCLUDE_DIRECTORIES)

foreach(block IN LISTS blocks)
  string(REGEX MATCH "^#ifdef ([A-Za-z]+) +// (.*)" _ "${block}")
  add_test(NAME CompileError.${CMAKE_MATCH_1}
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/expect_one_error.sh" "${CMAKE_MATCH_2}"
            "${CMAKE_CXX_COMPILER}" -std=c++20 -fsyntax-only -D${CMAKE_MATCH_1} "-I${PROJECT_SOURCE_DIR}/include"
            -isystem "${fmt_includes}" -isystem "${Millrace__boost_pfr_INCLUDE_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}/mistakes.cpp")
endforeach()
