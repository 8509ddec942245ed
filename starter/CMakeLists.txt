cmake_minimum_required(VERSION 3.25)
project(my_job LANGUAGES CXX)

# The loops around your functions are compiled here, so they are only as fast as this build.
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

# For a connector, add "COMPONENTS kafka" here and link Millrace::kafka below.
find_package(Millrace 0.1 REQUIRED)

add_executable(my_job main.cpp)
target_link_libraries(my_job PRIVATE Millrace::core)

# Adds the target my_job_bundle, which makes a folder that runs on other machines.
millrace_bundle(my_job)
