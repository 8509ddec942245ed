cmake_minimum_required(VERSION 3.25)
project(Millrace VERSION 0.1.0 DESCRIPTION "Apache Beam for C++" LANGUAGES CXX)

option(MILLRACE_DEVELOPER "Build the examples, tests and benchmarks, with warnings as errors" OFF)
option(MILLRACE_UNITY_BUILD "Compile each folder as one unit, which takes half the time" ON)
option(MILLRACE_INSTALL "Install the libraries and their CMake package" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

# These reach only this directory's targets, never those of a project that includes it.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
if(MILLRACE_DEVELOPER)
  set(CMAKE_CXX_STANDARD 20)
  set(CMAKE_CXX_EXTENSIONS OFF)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
  add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror)
endif()

include(GNUInstallDirs)
include(cmake/MillraceDependencies.cmake)
add_subdirectory(src)

if(MILLRACE_INSTALL)
  include(CMakePackageConfigHelpers)
  set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/Millrace")
  write_basic_package_version_file(MillraceConfigVersion.cmake COMPATIBILITY SameMinorVersion)
  install(TARGETS millrace_core millrace_testing EXPORT MillraceTargets)
  install(DIRECTORY include/millrace TYPE INCLUDE)
  install(EXPORT MillraceTargets NAMESPACE Millrace:: DESTINATION "${package_dir}")
  install(FILES cmake/MillraceConfig.cmake cmake/MillraceDependencies.cmake
                "${PROJECT_BINARY_DIR}/MillraceConfigVersion.cmake" DESTINATION "${package_dir}")
endif()

if(MILLRACE_DEVELOPER)
  function(millrace_program name)
    add_executable(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE Millrace::core)
  endfunction()

  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(bench EXCLUDE_FROM_ALL)
  add_subdirectory(tests EXCLUDE_FROM_ALL)
endif()
