#include "engine/spill_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "millrace/base/error.h"

namespace millrace::engine {
namespace {

constexpr std::size_t kBufferBytes = std::size_t{256} << 10U;
constexpr std::uint64_t kLeastFileBytes = std::uint64_t{64} << 20U;

}  // namespace

void Extent::read(std::string& out) const {
  const std::size_t start = out.size();
  out.resize(start + size);
  try {
    if (size != 0 && file->read_at(offset, {out.data() + start, size}) != size)
      throw FatalError("a spill file is cut short");
  } catch (const std::system_error& error) {
    throw FatalError(error.what());
  }
}

void SpillWriter::append(std::string_view bytes) {
  buffer_.append(bytes);
  if (buffer_.size() >= kBufferBytes) flush();
}

Extent SpillWriter::finish() {
  flush();
  Extent finished = current_;
  current_ = current_.part(current_.size, 0);
  // Space is freed a file at a time. Files grow with the total, so that few are ever open.
  if (current_.offset > std::max(kLeastFileBytes, total_bytes_ / 4)) current_ = {};
  return finished;
}

void SpillWriter::flush() {
  try {
    if (!current_.file) open_file();
    current_.file->append(buffer_);
  } catch (const std::system_error& error) {
    throw FatalError(fmt::format("{}; give another --temp_location, or a higher --memory_limit", error.what()));
  }
  current_.size += buffer_.size();
  total_bytes_ += buffer_.size();
  buffer_.clear();
}

void SpillWriter::open_file() {
  const std::filesystem::path folder =
      folder_.empty() ? std::filesystem::temp_directory_path() : std::filesystem::path(folder_);
  std::filesystem::create_directories(folder);
  const std::string description = "a spill file in " + folder.string();
  std::string name = folder / "millrace-spill-XXXXXX";
  current_.file = std::make_shared<detail::Descriptor>(::mkostemp(name.data(), O_CLOEXEC), "create", description);
  ::unlink(name.c_str());
}

}  // namespace millrace::engine
