# The target millrace_beam_protos: Beam's protocol, compiled. Its definitions come from MILLRACE_BEAM_PROTOS, or else
# from Maven when the target is first built.
set(MILLRACE_BEAM_PROTOS "" CACHE PATH "Holds org/apache/beam/model/, as unpacked from Beam's beam-model-* jars")

block()
  set(generated "${PROJECT_BINARY_DIR}/beam")
  set(messages pipeline/v1/endpoints pipeline/v1/beam_runner_api pipeline/v1/metrics pipeline/v1/standard_window_fns
               pipeline/v1/schema pipeline/v1/external_transforms)
  set(services fn_execution/v1/beam_fn_api fn_execution/v1/beam_provision_api
               job_management/v1/beam_job_api job_management/v1/beam_artifact_api job_management/v1/beam_expansion_api)
  list(TRANSFORM messages PREPEND org/apache/beam/model/)
  list(TRANSFORM services PREPEND org/apache/beam/model/)

  set(sources ${messages} ${services})
  list(TRANSFORM sources APPEND .proto OUTPUT_VARIABLE protos)
  list(TRANSFORM services APPEND .grpc)
  list(APPEND sources ${services})
  list(TRANSFORM sources PREPEND "${generated}/")
  list(TRANSFORM sources APPEND .pb.h OUTPUT_VARIABLE headers)
  list(TRANSFORM sources APPEND .pb.cc)

  add_custom_command(OUTPUT ${sources} ${headers}
    COMMAND "${CMAKE_COMMAND}" "-DFROM=${MILLRACE_BEAM_PROTOS}" "-DTO=${generated}" "-DPROTOS=${protos}"
            -P "${CMAKE_CURRENT_LIST_DIR}/FetchBeamProtos.cmake"
    COMMAND protobuf::protoc "-I${generated}" "--cpp_out=${generated}" "--grpc_out=${generated}"
            "--plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>" ${protos}
    DEPENDS "${CMAKE_CURRENT_LIST_DIR}/FetchBeamProtos.cmake"
    VERBATIM)
  add_custom_target(millrace_beam_sources DEPENDS ${sources})

  add_library(millrace_beam_protos OBJECT ${sources})
  add_dependencies(millrace_beam_protos millrace_beam_sources)
  set_target_properties(millrace_beam_protos PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_features(millrace_beam_protos PUBLIC cxx_std_20)
  # Elements cross as whole byte strings, so this code is never hot, and there is much of it.
  target_compile_options(millrace_beam_protos PRIVATE -w -O1)
  target_include_directories(millrace_beam_protos SYSTEM PUBLIC "${generated}")
  target_link_libraries(millrace_beam_protos PUBLIC gRPC::grpc++ protobuf::libprotobuf)
endblock()
