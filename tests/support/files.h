#pragma once

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::test {

/// A folder that goes with the test.
class Scratch {
 public:
  Scratch() : root_(std::filesystem::temp_directory_path() / "millrace-test-XXXXXX") {
    if (::mkdtemp(root_.data()) == nullptr) throw std::runtime_error("cannot create " + root_);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(root_, ignored);
  }

  const std::string& root() const { return root_; }
  std::string path(const std::string& name) const { return root_ + "/" + name; }

  /// Returns the path.
  std::string write(const std::string& name, std::string_view contents) const {
    std::filesystem::create_directories(std::filesystem::path(path(name)).parent_path());
    std::ofstream(path(name), std::ios::binary) << contents;
    return path(name);
  }

  std::string read(const std::string& name) const {
    std::ostringstream contents;
    contents << std::ifstream(path(name), std::ios::binary).rdbuf();
    return contents.str();
  }

  /// Sorted, and with hidden files, but for the ledgers that windowed sinks keep.
  std::vector<std::string> names() const {
    std::vector<std::string> found;
    for (const auto& entry : std::filesystem::directory_iterator(root_)) {
      if (entry.path().extension() != ".ledger") found.push_back(entry.path().filename());
    }
    std::ranges::sort(found);
    return found;
  }

  /// Runs a shell command in the folder, for tools that serve as independent oracles.
  void shell(const std::string& command) const {
    // NOLINTNEXTLINE(bugprone-command-processor,concurrency-mt-unsafe): the tests write these commands.
    if (std::system(("cd '" + root_ + "' && " + command).c_str()) != 0) throw std::runtime_error(command + " failed");
  }

 private:
  std::string root_;
};

}  // namespace millrace::test
