#include "beam/boot/staged_program.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <stdexcept>

#include "base/descriptor.h"
#include "beam/portable/provision.h"
#include "beam/portable/rpc.h"
#include "millrace/base/mutex.h"
#include "millrace/coders/compare.h"
#include "millrace/fs/file_system.h"
#include "org/apache/beam/model/job_management/v1/beam_artifact_api.grpc.pb.h"

namespace millrace::boot {
namespace {

namespace fs = std::filesystem;

/// We run what is in it, so nobody else may have made it or be able to write there.
fs::path private_folder() {
  fs::path folder = fs::temp_directory_path() / fmt::format("millrace-programs-{}", ::geteuid());
  ::mkdir(folder.c_str(), S_IRWXU);
  struct stat status{};
  if (::lstat(folder.c_str(), &status) != 0) detail::throw_errno("create", folder.native());
  if (!S_ISDIR(status.st_mode) || status.st_uid != ::geteuid() || (status.st_mode & (S_IRWXG | S_IRWXO)) != 0)
    throw std::runtime_error(folder.string() + " is not this user's alone; remove it, or set TMPDIR");
  return folder;
}

/// Another process may have installed the same file meanwhile.
void add_link(const fs::path& file, const fs::path& name) {
  if (::link(file.c_str(), name.c_str()) != 0 && errno != EEXIST) detail::throw_errno("install", name.native());
}

}  // namespace

StagedProgram::StagedProgram(portable::WorkerAddress& address) : address_(address) {
  const fn_api::ProvisionInfo info = portable::provision(address);
  options_ = info.pipeline_options();
  for (const model::ArtifactInformation& artifact : info.dependencies()) {
    model::ArtifactStagingToRolePayload role;
    if (role.ParseFromString(artifact.role_payload())) artifacts_[role.staged_name()] = artifact;
  }
}

std::string StagedProgram::fetch(const std::string& name) const {
  if (!artifacts_.contains(name) || name.find('/') != std::string::npos)
    throw std::runtime_error(fmt::format("the job has staged no file named {:?}; is it a Millrace job?", name));
  job_api::GetArtifactRequest request;
  *request.mutable_artifact() = artifacts_.at(name);
  const auto context = portable::worker_context(address_.id);
  const auto stream = job_api::ArtifactRetrievalService::Stub(portable::open_channel(address_.artifacts))
                          .GetArtifact(context.get(), request);
  std::string contents;
  for (job_api::GetArtifactResponse chunk; stream->Read(&chunk);) contents += chunk.data();
  portable::require_ok(stream->Finish(), fmt::format("fetch the staged file {:?}, from a folder that the job server "
                                                     "and the runner's machines must share",
                                                     name));
  return contents;
}

portable::Launch StagedProgram::launch() const {
  const std::string bytes = fetch(portable::kStagedLaunch);
  Decoder in(bytes);
  return decode<portable::Launch>(in);
}

// Each file is kept under its hash, so that a new build of a program fetches only what has changed.
fs::path StagedProgram::install(const portable::Launch& launch) const {
  // The mutex guards the folder. In a pool, a child that another thread forks would hold the executable open for
  // writing.
  static detail::Mutex mutex;
  const detail::Lock lock(mutex);
  const fs::path root = private_folder();
  fs::path folder = root / fmt::format("{:016x}", detail::hash_bytes(detail::encoded(launch.files).bytes()));
  fs::create_directories(folder);
  for (const auto& [name, hash] : launch.files) {
    const fs::path kept = root / fmt::format("{:016x}.file", hash);
    if (!fs::exists(kept)) {
      const std::string contents = fetch(name);
      if (detail::hash_bytes(contents) != hash)
        throw std::runtime_error(fmt::format("the staged file {:?} is damaged", name));
      const std::string temporary = temporary_path_beside(kept.native());
      detail::Descriptor(::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRWXU), "create",
                         temporary)
          .append(contents);
      // A rename would replace the copy of another process, which may be about to link to it, and would then fail.
      add_link(temporary, kept);
      fs::remove(temporary);
    }
    const fs::path place = folder / portable::place_of_staged(name);
    fs::create_directories(place.parent_path());
    add_link(kept, place);
  }
  return folder;
}

}  // namespace millrace::boot
