include("${CMAKE_CURRENT_LIST_DIR}/MillraceDependencies.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/MillraceTargets.cmake")

foreach(component IN LISTS Millrace_FIND_COMPONENTS)
  if(Millrace_FIND_REQUIRED_${component} AND NOT TARGET Millrace::${component})
    set(Millrace_FOUND FALSE)
    set(Millrace_NOT_FOUND_MESSAGE "This installation of Millrace has no component \"${component}\".")
  endif()
endforeach()
