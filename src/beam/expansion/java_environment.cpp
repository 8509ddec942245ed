#include "beam/expansion/java_environment.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "beam/portable/failed_worker.h"
#include "beam/portable/java_worker.h"
#include "beam/portable/launch.h"
#include "beam/portable/provision.h"
#include "beam/portable/staged_file.h"
#include "millrace/coders/compare.h"

namespace millrace::expansion {

std::vector<std::filesystem::path> jars_of(const std::string& class_path) {
  namespace fs = std::filesystem;
  std::vector<fs::path> jars;
  for (const std::string_view entry : absl::StrSplit(class_path, ':')) {
    const fs::path path(entry);
    std::vector<fs::path> found{path};
    if (std::error_code missing; path.filename() == "*")
      found.assign(fs::directory_iterator(fs::absolute(path).parent_path(), missing), {});
    std::erase_if(found, [](const fs::path& each) { return each.extension() != ".jar" || !fs::is_regular_file(each); });
    if (found.empty()) {
      throw std::runtime_error(fmt::format(
          "the class path has no jar at {:?}; each entry is a jar, or FOLDER/* for all in a folder", entry));
    }
    // Java takes a folder's jars in any order, so two machines could choose different copies of a class.
    std::ranges::sort(found);
    jars.insert(jars.end(), found.begin(), found.end());
  }
  return jars;
}

std::string JavaEnvironment::id_of(const std::string& class_path) {
  return fmt::format("{}{:016x}", kIdStart, detail::hash_bytes(class_path));
}

JavaEnvironment::JavaEnvironment(const std::string& class_path, const model::Environment& ours,
                                 const model::Environment& offered, portable::UnexpandedJob& job)
    : proto_(offered) {
  const EnvironmentKind kind = job.options.cluster.environment();
  proto_.clear_dependencies();
  if (kind != EnvironmentKind::kDocker) {
    proto_.set_urn(ours.urn());
    proto_.set_payload(ours.payload());
  }
  if (kind == EnvironmentKind::kLoopback) {
    start_pool(class_path);
  } else {
    stage_jars(class_path, kind != EnvironmentKind::kDocker, job);
  }
}

// It takes the token of our own pool.
void JavaEnvironment::start_pool(const std::string& class_path) {
  model::ExternalPayload payload;
  if (!payload.ParseFromString(proto_.payload())) throw std::logic_error("a pool's payload is malformed");
  const auto run = [class_path, stop = stop_.get_token()](portable::WorkerAddress address) {
    try {
      const fn_api::ProvisionInfo info = portable::provision(address);
      portable::run_java_worker(address, info.pipeline_options(), class_path, stop);
    } catch (const std::exception& cause) {
      portable::stand_in_for_failed_worker(address, cause.what(), stop);
    }
  };
  const portable::WorkerPool& pool =
      pool_.emplace("127.0.0.1:0", payload.params().at(portable::WorkerPool::kTokenParameter), run);
  payload.mutable_endpoint()->set_url(fmt::format("127.0.0.1:{}", pool.port()));
  proto_.set_payload(payload.SerializeAsString());
}

// Beam's container takes every staged file for a jar, so only millrace_boot is given a list of them.
void JavaEnvironment::stage_jars(const std::string& class_path, bool for_boot, portable::UnexpandedJob& job) {
  const auto stage = [&](const std::string& name, std::string contents) {
    const std::string path = fmt::format("{}-{}", id_of(class_path), name);
    portable::declare_staged_file(proto_, path, name);
    job.artifacts[path] = std::move(contents);
  };
  portable::Launch launch;
  for (const std::filesystem::path& jar : jars_of(class_path)) {
    const std::string name = fmt::format("{:04}-{}", launch.files.size(), jar.filename().string());
    std::string contents = portable::read_file(jar);
    launch.files[name] = detail::hash_bytes(contents);
    stage(name, std::move(contents));
  }
  if (for_boot) stage(portable::kStagedLaunch, std::string(detail::encoded(launch).bytes()));
}

}  // namespace millrace::expansion
