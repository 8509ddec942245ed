# Links every object of one COMPONENT, which fails if any library that it calls is missing.
cmake_minimum_required(VERSION 3.25)
project(Alone LANGUAGES CXX)

find_package(Millrace 0.1 REQUIRED COMPONENTS ${COMPONENT})
file(WRITE "${PROJECT_BINARY_DIR}/main.cpp" "#include <millrace/millrace.h>\nint main() {}\n")
add_executable(whole_library "${PROJECT_BINARY_DIR}/main.cpp")
target_link_libraries(whole_library PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,Millrace::${COMPONENT}>)
