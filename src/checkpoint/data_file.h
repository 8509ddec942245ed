#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "checkpoint/manifest.h"
#include "millrace/fs/file_system.h"

// A data file is blobs, end to end. Each reader or writer is for one thread, and different ones may work at once.
namespace millrace::checkpoint {

/// Takes the next piece of some bytes.
using TakePiece = std::function<void(std::string_view)>;

/// Throws `std::runtime_error` for a file of a checkpoint folder that is damaged or missing, and says what to do.
[[noreturn]] void refuse_file(const std::string& path, std::string_view fault);

class DataFileWriter {
 public:
  DataFileWriter(std::uint64_t id, std::unique_ptr<WritableFile> file) : id_(id), file_(std::move(file)) {
    file_->expect_no_reads();
  }

  /// Adds one blob, whose pieces `produce` gives to the function that it is called with.
  Blob write(const std::function<void(const TakePiece&)>& produce);

  /// Makes all that was written durable.
  void close() { file_->close(); }

 private:
  std::uint64_t id_;
  std::unique_ptr<WritableFile> file_;
  std::uint64_t size_ = 0;
};

/// The requests in which a stretch of a data file is read.
struct ReadRequests {
  std::size_t bytes = std::size_t{256} << 10U;
  std::size_t at_once = 1;  ///< Only a remote file is read by several at once.
};

/// Reads blobs in the order of their offsets. A request takes in as many blobs as fit, and whatever lies between them.
class DataFileReader {
 public:
  /// It fetches nothing beyond `end`.
  DataFileReader(std::string path, std::unique_ptr<ReadableFile> file, std::uint64_t end, ReadRequests requests);

  /// Gives `take` the bytes that are in use. The skipped ones are only checked, and stand for an empty piece now and
  /// then. It throws after the last piece if the checksum does not match, so use none before it returns.
  void read(const Blob& blob, const TakePiece& take);

 private:
  void fetch_from(std::uint64_t offset);

  std::string path_;
  std::unique_ptr<ReadableFile> file_;
  std::uint64_t end_;
  ReadRequests requests_;
  std::string buffer_;
  std::uint64_t buffer_start_ = 0;
};

}  // namespace millrace::checkpoint
