# millrace_bundle(PROGRAM) adds the target PROGRAM_bundle. Building it fills the folder bundle/PROGRAM/ of the present
# build directory with the program and all that it needs, but for the C library. The folder can be copied anywhere.
function(millrace_bundle program)
  if(ARGN OR NOT TARGET ${program})
    message(FATAL_ERROR "millrace_bundle takes the name of one target, after its add_executable, and got: ${ARGV}")
  endif()
  get_target_property(type ${program} TYPE)
  if(NOT type STREQUAL EXECUTABLE)
    message(FATAL_ERROR "millrace_bundle takes a program, and ${program} is a ${type}")
  endif()

  # The first leaves out the libraries that the program never calls. The second makes its search path an RPATH, which
  # unlike a RUNPATH also serves the libraries' own dependencies, and comes before LD_LIBRARY_PATH.
  target_link_options(${program} PRIVATE LINKER:--as-needed LINKER:--disable-new-dtags)
  # The copy's search path is written over the program's, which therefore must be at least as long.
  set_property(TARGET ${program} APPEND PROPERTY BUILD_RPATH "$ORIGIN/lib")

  add_custom_target(${program}_bundle
    COMMAND "${CMAKE_COMMAND}" "-DPROGRAM=$<TARGET_FILE:${program}>"
            "-DFOLDER=${CMAKE_CURRENT_BINARY_DIR}/bundle/${program}"
            "-DCMAKE_OBJDUMP=${CMAKE_OBJDUMP}" "-DCMAKE_STRIP=${CMAKE_STRIP}"
            -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/MillraceCopyProgram.cmake"
    VERBATIM)
  add_dependencies(${program}_bundle ${program})
endfunction()
