// `millrace new`, which writes the starter project under a name of the user's.
#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "base/descriptor.h"
#include "base/json_text.h"
#include "command/subcommands.h"
#include "starter_files.h"

namespace millrace::command {
namespace {

struct NewProject {
  std::string folder;
  std::string name;
  bool as_json = false;
};

/// The texts of a project's files, by their paths within its folder.
using ProjectFiles = std::map<std::string, std::string>;

/// The name goes into C++, CMake, a systemd unit and Kubernetes, unquoted, so it must be one that all of them take.
void check_project_name(const std::string& name) {
  // Kubernetes adds 11 characters to a StatefulSet's name, in a label of at most 63.
  static const RE2 form("[a-z]([-_a-z0-9]{0,50}[a-z0-9])?");
  if (!RE2::FullMatch(name, form)) {
    throw CLI::ValidationError(fmt::format(
        "{:?} cannot be a job's name, which has up to 52 lower-case letters, digits, _ and -, starts with a letter and "
        "ends with a letter or digit; give another with --name",
        name));
  }
  constexpr std::array kTakenByTheBuild{"all",  "bundle",  "clean",      "depend",       "edit_cache",
                                        "help", "install", "preinstall", "rebuild_cache"};
  if (std::ranges::count(kTakenByTheBuild, name) != 0)
    throw CLI::ValidationError(fmt::format("the build itself uses the name {:?}; give another with --name", name));
}

/// The starter calls itself my_job, and my-job where Kubernetes allows no underscore.
std::string with_project_name(std::string_view starter_text, const std::string& name) {
  std::string dashed = name;
  std::ranges::replace(dashed, '_', '-');
  std::string text(starter_text);
  // The dashed name goes first, since it cannot bring in a "my_job" for the second pass to find.
  RE2::GlobalReplace(&text, "my-job", dashed);
  RE2::GlobalReplace(&text, "my_job", name);
  return text;
}

/// Writes nothing unless all of the files are new.
void write_project(const std::filesystem::path& folder, const ProjectFiles& files) {
  namespace fs = std::filesystem;
  for (const auto& [path, text] : files) {
    const fs::path file = folder / path;
    if (fs::exists(fs::symlink_status(file)))
      throw std::runtime_error(
          fmt::format("{} exists already, so nothing was written; name a new folder", file.string()));
    if (fs::exists(file.parent_path()) && !fs::is_directory(file.parent_path())) {
      throw std::runtime_error(
          fmt::format("{} is not a folder, so nothing was written; name a new folder", file.parent_path().string()));
    }
  }
  for (const auto& [path, text] : files) {
    const fs::path file = folder / path;
    std::error_code failure;
    fs::create_directories(file.parent_path(), failure);
    if (failure) throw std::system_error(failure, "cannot create " + file.parent_path().string());
    constexpr mode_t kAsTheUmaskAllows = 0666;
    detail::Descriptor(::open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kAsTheUmaskAllows), "create",
                       file.native())
        .append(text);
  }
}

void print_project_as_json(const std::string& name, const std::filesystem::path& folder, const ProjectFiles& files) {
  std::vector<std::string> paths;
  for (const auto& [path, text] : files) paths.push_back(detail::as_json_string(path));
  fmt::print("{{\"name\":{},\"folder\":{},\"files\":[{}]}}\n", detail::as_json_string(name),
             detail::as_json_string(folder.native()), fmt::join(paths, ","));
}

void start_project(const NewProject& project) {
  if (project.folder.empty()) throw CLI::ValidationError("the folder's name is empty");
  std::filesystem::path folder = std::filesystem::absolute(project.folder).lexically_normal();
  if (!folder.has_filename()) folder = folder.parent_path();
  const std::string name = project.name.empty() ? folder.filename().string() : project.name;
  check_project_name(name);

  ProjectFiles files;
  for (const StarterFile& file : kStarterFiles)
    files[with_project_name(file.path, name)] = with_project_name(file.text, name);
  write_project(folder, files);

  if (project.as_json) {
    print_project_as_json(name, folder, files);
    return;
  }
  fmt::print(
      "The project {0} is in {1}. To build and run it, go there and enter:\n\n"
      "  cmake -B build -G Ninja\n"
      "  cmake --build build\n"
      "  build/{0}\n",
      name, folder.string());
}

}  // namespace

void add_project_commands(CLI::App& app) {
  const auto project = std::make_shared<NewProject>();
  CLI::App* const command = app.add_subcommand("new", "Start a project: a small job, its build and files to deploy it");
  command->add_option("FOLDER", project->folder, "Where to write it. No file there is ever overwritten")->required();
  command->add_option("--name", project->name, "The job's name; by default, the folder's");
  command->add_flag("--json", project->as_json, "Print the name, the folder and the files as JSON");
  command->callback([project] { start_project(*project); });
}

}  // namespace millrace::command
