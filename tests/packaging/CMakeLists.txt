# A project outside Millrace, as a user would write it.
cmake_minimum_required(VERSION 3.25)
project(Consumer LANGUAGES CXX)

set(flags_before "${CMAKE_CXX_FLAGS}|${CMAKE_BUILD_TYPE}|${CMAKE_CXX_STANDARD}|${CMAKE_POSITION_INDEPENDENT_CODE}")
if(MILLRACE_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(Millrace GIT_REPOSITORY "${MILLRACE_GIT_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(Millrace)
else()
  find_package(Millrace 0.1 REQUIRED COMPONENTS core testing)
endif()
if(NOT flags_before STREQUAL "${CMAKE_CXX_FLAGS}|${CMAKE_BUILD_TYPE}|${CMAKE_CXX_STANDARD}|${CMAKE_POSITION_INDEPENDENT_CODE}")
  message(FATAL_ERROR "Millrace changed this project's settings")
endif()

add_executable(wordcount "${WORDCOUNT_SOURCE}")
target_link_libraries(wordcount PRIVATE Millrace::core)

add_library(plugin SHARED plugin.cpp)
target_link_libraries(plugin PRIVATE Millrace::core Millrace::testing)
target_link_options(plugin PRIVATE -Wl,--no-undefined)
add_executable(plugin_host plugin_host.cpp)
target_link_libraries(plugin_host PRIVATE plugin)
