# Copies PROGRAM into FOLDER with its libraries and their data. The target that millrace_bundle adds runs this script.
# The folder is laid out as a conda environment is, since that is where the libraries and Millrace look for the data.
cmake_minimum_required(VERSION 3.25...4.4)

# Sets `libraries` to all that these files load, directly or not. The C library must be the machine's own.
function(find_libraries)
  file(GET_RUNTIME_DEPENDENCIES ${ARGN} RESOLVED_DEPENDENCIES_VAR found
       PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|mvec|dl|pthread|rt|resolv|util|anl)\\.")
  set(libraries ${found} PARENT_SCOPE)
endfunction()

# Sets `result` to the folder of the library NAME.so, or to nothing if the program does not load it.
function(folder_of name result)
  list(FILTER libraries INCLUDE REGEX "/${name}\\.so[^/]*$")
  list(POP_FRONT libraries library)
  get_filename_component(folder "${library}" DIRECTORY)
  set(${result} "${folder}" PARENT_SCOPE)
endfunction()

# A link is copied as the file that it leads to, under its own name, which is the one that the loader asks for.
function(copy_into folder)
  foreach(file IN LISTS ARGN)
    get_filename_component(name "${file}" NAME)
    file(MAKE_DIRECTORY "${folder}")
    file(COPY_FILE "${file}" "${folder}/${name}")
  endforeach()
endfunction()

function(copy_kerberos_plugin)
  # librdkafka has the other mechanisms of SASL built in.
  folder_of(libsasl2 sasl)
  if(sasl AND EXISTS "${sasl}/sasl2/libgssapiv2.so")
    copy_into("${FOLDER}/lib/sasl2" "${sasl}/sasl2/libgssapiv2.so")
    find_libraries(MODULES "${sasl}/sasl2/libgssapiv2.so")
    copy_into("${FOLDER}/lib" ${libraries})
  endif()
endfunction()

function(copy_certificates)
  folder_of(libssl ssl)
  if(ssl)
    find_file(certificates NAMES cacert.pem ca-certificates.crt ca-bundle.crt
              PATHS "${ssl}/../ssl" /etc/ssl/certs /etc/pki/tls/certs NO_DEFAULT_PATH REQUIRED)
    file(MAKE_DIRECTORY "${FOLDER}/ssl")
    file(COPY_FILE "${certificates}" "${FOLDER}/ssl/cacert.pem")
  endif()
endfunction()

function(copy_time_zones)
  # std::chrono needs none, since libstdc++ has a database built in.
  folder_of(libabsl_time_zone abseil)
  if(abseil)
    find_path(zones tzdata.zi PATHS "${abseil}/../share/zoneinfo" /usr/share/zoneinfo NO_DEFAULT_PATH REQUIRED)
    file(COPY "${zones}/" DESTINATION "${FOLDER}/share/zoneinfo" REGEX "/(build|posix|right|localtime)$" EXCLUDE)
  endif()
endfunction()

if(NOT CMAKE_OBJDUMP OR NOT CMAKE_STRIP)
  message(FATAL_ERROR "A bundle is made with objdump and strip. Install binutils, and configure the project again.")
endif()

get_filename_component(program_name "${PROGRAM}" NAME)
# Other files stay, since someone may have run the job in this folder.
file(REMOVE_RECURSE "${FOLDER}/${program_name}" "${FOLDER}/lib" "${FOLDER}/ssl" "${FOLDER}/share/zoneinfo")

copy_into("${FOLDER}" "${PROGRAM}")
file(RPATH_SET FILE "${FOLDER}/${program_name}" NEW_RPATH "$ORIGIN/lib")

find_libraries(EXECUTABLES "${PROGRAM}")
copy_into("${FOLDER}/lib" ${libraries})
copy_kerberos_plugin()
copy_certificates()
copy_time_zones()

# Most of conda-forge's libstdc++ is information for debuggers.
if(EXISTS "${FOLDER}/lib/libstdc++.so.6")
  execute_process(COMMAND "${CMAKE_STRIP}" --strip-debug "${FOLDER}/lib/libstdc++.so.6" COMMAND_ERROR_IS_FATAL ANY)
endif()
message(STATUS "The bundle is ${FOLDER}")
