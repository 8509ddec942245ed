#include "beam/expansion/served_files.h"

#include <fmt/format.h>

#include <stdexcept>

#include "millrace/base/hash.h"

namespace millrace::expansion {

// A path is the hash of the contents, so the program and its libraries are kept once, however many uses there are.
void ServedFiles::add(const submit::Artifacts& files, model::Environment& environment) {
  const detail::Lock lock(mutex_);
  for (model::ArtifactInformation& artifact : *environment.mutable_dependencies()) {
    model::ArtifactFilePayload file;
    if (!file.ParseFromString(artifact.type_payload())) throw std::logic_error("an artifact is malformed");
    const std::string& contents = files.at(file.path());
    file.set_path(fmt::format("{:016x}", detail::hash_bytes(contents)));
    artifact.set_type_payload(file.SerializeAsString());
    files_.try_emplace(file.path(), contents);
  }
}

const std::string* ServedFiles::find(const model::ArtifactInformation& artifact) const {
  model::ArtifactFilePayload file;
  if (!file.ParseFromString(artifact.type_payload())) return nullptr;
  const detail::Lock lock(mutex_);
  const auto found = files_.find(file.path());
  return found == files_.end() ? nullptr : &found->second;
}

grpc::Status ServedFiles::ResolveArtifacts(grpc::ServerContext*, const job_api::ResolveArtifactsRequest* request,
                                           job_api::ResolveArtifactsResponse* response) {
  *response->mutable_replacements() = request->artifacts();
  return grpc::Status::OK;
}

grpc::Status ServedFiles::GetArtifact(grpc::ServerContext*, const job_api::GetArtifactRequest* request,
                                      grpc::ServerWriter<job_api::GetArtifactResponse>* writer) {
  constexpr std::size_t kChunkBytes = std::size_t{1} << 20U;
  const std::string* const contents = find(request->artifact());
  if (contents == nullptr) return {grpc::NOT_FOUND, "no transform that this service expanded has that file"};
  job_api::GetArtifactResponse chunk;
  for (std::size_t at = 0; at < contents->size(); at += kChunkBytes) {
    chunk.set_data(std::string_view(*contents).substr(at, kChunkBytes));
    if (!writer->Write(chunk)) return grpc::Status::CANCELLED;
  }
  return grpc::Status::OK;
}

}  // namespace millrace::expansion
