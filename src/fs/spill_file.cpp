#include "fs/spill_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <system_error>

#include "millrace/base/error.h"

namespace millrace {
namespace {

constexpr std::size_t kBufferBytes = std::size_t{256} << 10U;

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
  std::uint64_t start = 0;
  for (const Extent& piece : pieces_) {
    piece_starts_.push_back(start);
    start += piece.size;
  }
}

Allocation::~Allocation() {
  if (file_) file_->release(range_);
}

void Allocation::read(std::uint64_t offset, std::span<char> buffer) const {
  if (file_) {
    try {
      if (!file_->read(offset, buffer)) throw FatalError("a spill file is cut short");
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
  if (buffer_.size() < kBufferBytes) return;
  const std::size_t whole_blocks = buffer_.size() - (buffer_.size() % ScratchFile::kBlockBytes);
  write_blocks(whole_blocks, whole_blocks);
}

Extent SpillWriter::finish() {
  if (const std::size_t used = buffer_.size(); used != 0) {
    buffer_.resize((used + ScratchFile::kBlockBytes - 1) / ScratchFile::kBlockBytes * ScratchFile::kBlockBytes);
    write_blocks(buffer_.size(), used);
  }
  end_piece();
  return Extent::join(std::exchange(pieces_, {}));
}

void SpillWriter::write_blocks(std::size_t bytes, std::size_t used) {
  FileRange written;
  try {
    if (!file_) file_ = std::make_shared<ScratchFile>(folder_);
    written = file_->write(std::string_view(buffer_).substr(0, bytes));
  } catch (const std::system_error& error) {
    throw FatalError(fmt::format("{}; give another --temp_location, or a higher --memory_limit", error.what()));
  }
  if (range_.size == 0 || range_.end() != written.offset) {
    end_piece();
    range_.offset = written.offset;
  }
  range_.size += written.size;
  used_of_range_ += used;
  written_ += used;
  buffer_.erase(0, bytes);
}

void SpillWriter::end_piece() {
  if (range_.size == 0) return;
  const FileRange range = std::exchange(range_, {});
  pieces_.push_back({std::make_shared<Allocation>(file_, range), range.offset, std::exchange(used_of_range_, 0)});
}

}  // namespace millrace
