#include "fs/scratch_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <optional>

namespace millrace {
namespace {

/// A file keeps free ranges of up to as much as it has in use, and this much more.
constexpr std::uint64_t kLeastKeptBytes = std::uint64_t{8} << 20U;

/// A small hole costs nearly as much to make as one of this size.
constexpr std::uint64_t kHoleBytes = std::uint64_t{4} << 20U;

std::filesystem::path chosen_folder(const std::string& folder) {
  return folder.empty() ? std::filesystem::temp_directory_path() : std::filesystem::path(folder);
}

detail::Descriptor open_nameless(const std::filesystem::path& folder) {
  std::filesystem::create_directories(folder);
  const std::string description = "a spill file in " + folder.string();
  std::string name = folder / "millrace-spill-XXXXXX";
  const int descriptor = ::mkostemp(name.data(), O_CLOEXEC);
  if (descriptor >= 0) ::unlink(name.c_str());
  return {descriptor, "create", description};
}

}  // namespace

ScratchFile::ScratchFile(const std::string& folder) : file_(open_nameless(chosen_folder(folder))) {}

FileRange ScratchFile::write(std::string_view blocks) {
  const FileRange range = allocate(blocks.size());
  file_.write_at(range.offset, blocks);
  return range;
}

bool ScratchFile::read(std::uint64_t offset, std::span<char> buffer) const {
  return file_.read_at(offset, buffer) == buffer.size();
}

FileRange ScratchFile::allocate(std::uint64_t size) {
  const detail::Lock lock(mutex_);
  used_bytes_ += size;
  if (const std::optional<FileRange> range = kept_.take(size)) return *range;
  if (const std::optional<FileRange> range = holes_.take(size)) return *range;
  end_ += size;
  return {end_ - size, size};
}

void ScratchFile::release(FileRange range) {
  {
    const detail::Lock lock(mutex_);
    used_bytes_ -= range.size;
    kept_.add(range);
  }
  // A hole is made outside the lock, while its range is in neither list.
  while (const std::optional<FileRange> surplus = take_surplus()) {
    file_.discard(surplus->offset, surplus->size);
    const detail::Lock lock(mutex_);
    holes_.add(*surplus);
  }
}

std::optional<FileRange> ScratchFile::take_surplus() {
  const detail::Lock lock(mutex_);
  if (kept_.bytes() <= kLeastKeptBytes + used_bytes_) return std::nullopt;
  return kept_.take_from_longest(kHoleBytes);
}

}  // namespace millrace
