# Copies the PROTOS into the folder TO: from the folder FROM or, if that is empty, out of Beam's jars.
set(beam_version 2.77.0)

if(NOT FROM)
  set(FROM "${TO}/jars")
  find_program(maven mvn)
  if(NOT maven)
    message(FATAL_ERROR "Millrace::portable needs Beam's .proto files: install Maven, or set MILLRACE_BEAM_PROTOS")
  endif()
  file(MAKE_DIRECTORY "${FROM}")
  foreach(part pipeline fn-execution job-management)
    execute_process(COMMAND "${maven}" --quiet --batch-mode dependency:copy "-DoutputDirectory=${FROM}"
                            -Dartifact=org.apache.beam:beam-model-${part}:${beam_version}
                    WORKING_DIRECTORY "${FROM}" COMMAND_ERROR_IS_FATAL ANY)
    file(ARCHIVE_EXTRACT INPUT "${FROM}/beam-model-${part}-${beam_version}.jar" DESTINATION "${FROM}" PATTERNS "*.proto")
  endforeach()
endif()

foreach(proto IN LISTS PROTOS)
  file(READ "${FROM}/${proto}" text)
  # It changes only the generated accessors, and those differ between versions of protoc.
  string(REPLACE "[ctype = CORD]" "" text "${text}")
  file(WRITE "${TO}/${proto}" "${text}")
endforeach()
