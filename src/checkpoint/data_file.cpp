#include "checkpoint/data_file.h"

#include <fmt/format.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <span>
#include <stdexcept>

#include "fs/concurrent_calls.h"

namespace millrace::checkpoint {
namespace {

class Checksum {
 public:
  Checksum() { XXH3_64bits_reset(&state_); }
  void add(std::string_view bytes) { XXH3_64bits_update(&state_, bytes.data(), bytes.size()); }
  std::uint64_t value() const { return XXH3_64bits_digest(&state_); }

 private:
  XXH3_state_t state_{};
};

}  // namespace

void refuse_file(const std::string& path, std::string_view fault) {
  throw std::runtime_error(
      fmt::format("the checkpoint {} {}. Restore the folder from a backup; or remove {} to start "
                  "afresh, which repeats output",
                  path, fault, folder_of(path)));
}

Blob DataFileWriter::write(const std::function<void(const TakePiece&)>& produce) {
  const std::uint64_t offset = size_;
  Checksum checksum;
  produce([&](std::string_view piece) {
    file_->append(piece);
    checksum.add(piece);
    size_ += piece.size();
  });
  return {.file = id_, .offset = offset, .size = size_ - offset, .checksum = checksum.value()};
}

DataFileReader::DataFileReader(std::string path, std::unique_ptr<ReadableFile> file, std::uint64_t end,
                               ReadRequests requests)
    : path_(std::move(path)), file_(std::move(file)), end_(end), requests_(requests) {
  if (!file_->is_remote()) requests_.at_once = 1;
}

void DataFileReader::read(const Blob& blob, const TakePiece& take) {
  // Pieces are much smaller than a large request, so that the taker's own buffers stay small.
  constexpr std::uint64_t kPieceBytes = std::uint64_t{256} << 10U;
  if (blob.offset > end_ || blob.size > end_ - blob.offset) refuse_file(path_, "is damaged: it is cut short");
  Checksum checksum;
  for (std::uint64_t done = 0; done < blob.size;) {
    const std::uint64_t offset = blob.offset + done;
    if (offset < buffer_start_ || offset >= buffer_start_ + buffer_.size()) fetch_from(offset);
    const std::string_view piece =
        std::string_view(buffer_).substr(offset - buffer_start_, std::min(kPieceBytes, blob.size - done));
    checksum.add(piece);
    const std::uint64_t left_to_skip = blob.skipped - std::min(blob.skipped, done);
    take(piece.substr(std::min<std::uint64_t>(left_to_skip, piece.size())));
    done += piece.size();
  }
  if (checksum.value() != blob.checksum) refuse_file(path_, "is damaged: a checksum does not match");
}

void DataFileReader::fetch_from(std::uint64_t offset) {
  buffer_start_ = offset;
  buffer_.resize(std::min<std::uint64_t>(requests_.bytes * requests_.at_once, end_ - offset));
  detail::ConcurrentCalls calls(buffer_.size() > requests_.bytes ? requests_.at_once : 1);
  for (std::size_t start = 0; start < buffer_.size(); start += requests_.bytes) {
    const std::span<char> range = std::span(buffer_).subspan(start, std::min(requests_.bytes, buffer_.size() - start));
    calls.start([this, range, from = offset + start] {
      if (file_->read_range(from, range) != range.size()) refuse_file(path_, "is damaged: it is cut short");
    });
  }
  calls.wait();
}

}  // namespace millrace::checkpoint
