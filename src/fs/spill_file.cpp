#include "fs/spill_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "millrace/base/error.h"

namespace millrace {
namespace {

constexpr std::size_t kBufferBytes = std::size_t{256} << 10U;
constexpr std::uint64_t kDiskBlockBytes = 4096;

/// Where a file system cannot free part of a file, space comes back a file at a time.
constexpr std::uint64_t kFileBytes = std::uint64_t{4} << 30U;

}  // namespace

Extent Extent::join(std::vector<Extent> pieces) {
  std::erase_if(pieces, [](const Extent& piece) { return piece.size == 0; });
  if (pieces.empty()) return {};
  if (pieces.size() == 1) return std::move(pieces.front());
  std::uint64_t total = 0;
  for (const Extent& piece : pieces) total += piece.size;
  return {std::make_shared<Allocation>(std::move(pieces)), 0, total};
}

void Extent::read(std::string& out) const {
  if (size == 0) return;
  const std::size_t start = out.size();
  out.resize(start + size);
  allocation->read(offset, {out.data() + start, size});
}

Allocation::Allocation(std::vector<Extent> pieces) : pieces_(std::move(pieces)) {
  piece_starts_.reserve(pieces_.size());
  for (const Extent& piece : pieces_) {
    piece_starts_.push_back(size_);
    size_ += piece.size;
  }
}

Allocation::~Allocation() {
  if (file_) file_->discard(offset_, size_);
}

void Allocation::read(std::uint64_t offset, std::span<char> buffer) const {
  if (file_) {
    try {
      if (file_->read_at(offset, buffer) != buffer.size()) throw FatalError("a spill file is cut short");
    } catch (const std::system_error& error) {
      throw FatalError(error.what());
    }
    return;
  }
  auto index = static_cast<std::size_t>(std::ranges::upper_bound(piece_starts_, offset) - piece_starts_.begin()) - 1;
  for (std::uint64_t skipped = offset - piece_starts_[index]; !buffer.empty(); skipped = 0) {
    const Extent& piece = pieces_.at(index++);
    const std::size_t count = std::min<std::uint64_t>(buffer.size(), piece.size - skipped);
    piece.allocation->read(piece.offset + skipped, buffer.first(count));
    buffer = buffer.subspan(count);
  }
}

void SpillWriter::append(std::string_view bytes) {
  buffer_.append(bytes);
  if (buffer_.size() >= kBufferBytes) flush();
}

Extent SpillWriter::finish() {
  if (size_ == 0 && buffer_.empty()) return {};
  flush();
  // An allocation takes whole blocks, since only those can be freed.
  const std::uint64_t taken = (size_ + kDiskBlockBytes - 1) / kDiskBlockBytes * kDiskBlockBytes;
  Extent finished{std::make_shared<Allocation>(file_, offset_, taken), offset_, std::exchange(size_, 0)};
  offset_ += taken;
  if (offset_ > kFileBytes) file_.reset();
  return finished;
}

void SpillWriter::flush() {
  try {
    if (!file_) open_file();
    if (size_ == 0) file_->seek(offset_);
    file_->append(buffer_);
  } catch (const std::system_error& error) {
    throw FatalError(fmt::format("{}; give another --temp_location, or a higher --memory_limit", error.what()));
  }
  size_ += buffer_.size();
  written_ += buffer_.size();
  buffer_.clear();
}

void SpillWriter::open_file() {
  const std::filesystem::path folder =
      folder_.empty() ? std::filesystem::temp_directory_path() : std::filesystem::path(folder_);
  std::filesystem::create_directories(folder);
  const std::string description = "a spill file in " + folder.string();
  std::string name = folder / "millrace-spill-XXXXXX";
  offset_ = 0;
  file_ = std::make_shared<detail::Descriptor>(::mkostemp(name.data(), O_CLOEXEC), "create", description);
  ::unlink(name.c_str());
}

}  // namespace millrace
