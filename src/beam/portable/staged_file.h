#pragma once

#include <string>

#include "beam/portable/beam.h"

namespace millrace::portable {

/// Declares a file that an environment's workers need. A runner asks for it by `path`, and they know it by `name`.
inline void declare_staged_file(model::Environment& environment, const std::string& path, const std::string& name) {
  model::ArtifactFilePayload file;
  file.set_path(path);
  model::ArtifactStagingToRolePayload role;
  role.set_staged_name(name);
  model::ArtifactInformation& artifact = *environment.add_dependencies();
  artifact.set_type_urn("beam:artifact:type:file:v1");
  artifact.set_type_payload(file.SerializeAsString());
  artifact.set_role_urn("beam:artifact:role:staging_to:v1");
  artifact.set_role_payload(role.SerializeAsString());
}

}  // namespace millrace::portable
