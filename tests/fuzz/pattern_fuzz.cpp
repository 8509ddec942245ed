// Any pattern is answered quickly, with files that exist, each once. A simple one matches what a shell would.
#include <fnmatch.h>

#include <algorithm>

#include "fuzz/memory_files.h"
#include "fuzz/target.h"
#include "millrace/fs/glob.h"

namespace millrace::test {

void fuzz(std::string_view input) {
  const std::string root = "memory://t/";
  auto& files = MemoryFiles::contents();
  for (const char* name : {"a", "b.csv", ".c", "[a]", "{a,b}", "é", "d/a", "d/b.csv", "d/d/a", "d/d/d/d/d/d/d/d/a",
                           "d/_SUCCESS", "_temporary/a", "k=v/a", ".e/a"}) {
    files.try_emplace(root + name);
  }
  const std::string pattern = root + std::string(input);
  std::vector<FileInfo> found;
  try {
    found = match_files(pattern);
  } catch (const std::runtime_error& error) {
    require(std::string_view(error.what()).find("braces") != std::string_view::npos);
    return;
  }
  require(std::ranges::adjacent_find(found, std::greater_equal(), &FileInfo::path) == found.end());
  for (const FileInfo& file : found) require(files.contains(file.path));

  const bool is_simple = input.find_first_not_of("abd.csv*?/") == std::string_view::npos &&
                         input.find("**") == std::string_view::npos && input.find('*') != std::string_view::npos &&
                         !input.ends_with('/');
  if (!is_simple) return;
  const auto shell_matches = [&pattern](const auto& file) {
    return file.first.find('_') == std::string::npos &&
           ::fnmatch(pattern.c_str(), file.first.c_str(), FNM_PATHNAME | FNM_PERIOD) == 0;
  };
  require(std::ranges::count_if(files, shell_matches) == std::ssize(found));
}

}  // namespace millrace::test
