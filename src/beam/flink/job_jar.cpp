#include "beam/flink/job_jar.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>

#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "beam/portable/launch.h"

namespace millrace::flink {
namespace {

/// The launcher's pom.xml gives it this name. The number rises with each change to what a jar or a checkpoint holds.
constexpr std::string_view kLauncher = "millrace-flink-launcher-1.jar";

/// Most of a jar is other jars, so it is not compressed.
class Zip {
 public:
  Zip() {
    check(archive_write_set_format_zip(writer_.get()));
    check(archive_write_zip_set_compression_store(writer_.get()));
    check(archive_write_set_bytes_per_block(writer_.get(), 0));
    check(archive_write_open(writer_.get(), &bytes_, nullptr, append, nullptr));
  }

  void add(const std::string& name, std::string_view contents) {
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(), archive_entry_free);
    archive_entry_set_pathname(entry.get(), name.c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
    archive_entry_set_size(entry.get(), std::ssize(contents));
    check(archive_write_header(writer_.get(), entry.get()));
    check(archive_write_data(writer_.get(), contents.data(), contents.size()));
  }

  std::string finish() && {
    check(archive_write_close(writer_.get()));
    return std::move(bytes_);
  }

 private:
  static la_ssize_t append(archive*, void* bytes, const void* data, std::size_t size) {
    static_cast<std::string*>(bytes)->append(static_cast<const char*>(data), size);
    return static_cast<la_ssize_t>(size);
  }

  void check(la_ssize_t status) const {
    if (status < 0) throw std::runtime_error(fmt::format("cannot make a jar: {}", archive_error_string(writer_.get())));
  }

  std::string bytes_;
  std::unique_ptr<archive, decltype(&archive_free)> writer_{archive_write_new(), archive_free};
};

/// Task managers then serve the job's files to its workers from the jar, and so need no shared folder.
void add_artifacts(JarContents& contents, Zip& zip) {
  std::map<std::string, std::string> places;
  for (const auto& [path, bytes] : contents.artifacts) {
    const std::string& place = places[path] = fmt::format("millrace-job/files/{}", places.size());
    zip.add(place, bytes);
  }
  for (auto& [id, environment] : *contents.pipeline.mutable_components()->mutable_environments()) {
    for (model::ArtifactInformation& artifact : *environment.mutable_dependencies()) {
      model::ArtifactFilePayload file;
      if (!file.ParseFromString(artifact.type_payload()) || !places.contains(file.path())) continue;
      file.set_path("classpath://" + places.at(file.path()));
      artifact.set_type_payload(file.SerializeAsString());
    }
  }
}

}  // namespace

std::string make_jar(JarContents contents, const std::string& jars) {
  if (jars.empty() || !std::filesystem::exists(std::filesystem::path(jars) / kLauncher)) {
    throw OptionsError(fmt::format(
        "--flink_jars must name the folder that has {} and Beam's runner. Make it once, by `./dev flink_jars FOLDER` "
        "in a checkout; or, where Millrace is installed, by `mvn -f PREFIX/share/millrace/flink -Dtarget=FOLDER "
        "package`. Then give FOLDER/jars, or put that in MILLRACE_FLINK_JARS",
        kLauncher));
  }
  Zip zip;
  zip.add("META-INF/MANIFEST.MF", "Manifest-Version: 1.0\nMain-Class: millrace.flink.Launcher\n");
  // Flink puts what is in this folder on the job's class path.
  for (const std::filesystem::path& jar : std::filesystem::directory_iterator(jars)) {
    if (jar.extension() == ".jar") zip.add("lib/" + jar.filename().string(), portable::read_file(jar));
  }
  add_artifacts(contents, zip);
  zip.add("millrace-job/pipeline.pb", contents.pipeline.SerializeAsString());
  zip.add("millrace-job/options.pb", contents.options.SerializeAsString());
  zip.add("millrace-job/deployment.pb", contents.deployment.SerializeAsString());
  return std::move(zip).finish();
}

}  // namespace millrace::flink
