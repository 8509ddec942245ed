#include "connectors/parquet/arrow_files.h"

#include <arrow/buffer.h>

#include <algorithm>
#include <string>

#include "millrace/base/error.h"

namespace millrace::formats {
namespace {

class Thrown final : public arrow::StatusDetail {
 public:
  const char* type_id() const override { return "millrace"; }
  std::string ToString() const override { return ""; }

  std::exception_ptr exception = std::current_exception();
};

template <class Work>
arrow::Status to_status(const Work& work) {
  try {
    work();
    return arrow::Status::OK();
  } catch (...) {
    return {arrow::StatusCode::IOError, detail::current_exception_message(), std::make_shared<Thrown>()};
  }
}

class ArrowOutput final : public arrow::io::OutputStream {
 public:
  explicit ArrowOutput(std::unique_ptr<WritableFile> file) : file_(std::move(file)) {}

  arrow::Result<std::int64_t> Tell() const override { return size_; }
  bool closed() const override { return !file_; }
  arrow::Status Close() override {
    return to_status([this] {
      flush();
      std::exchange(file_, nullptr)->close();
    });
  }

  using OutputStream::Write;
  arrow::Status Write(const void* bytes, std::int64_t count) override {
    size_ += count;
    const std::string_view more(static_cast<const char*>(bytes), static_cast<std::size_t>(count));
    return to_status([&] {
      if (held_.size() + more.size() > kMostHeld) flush();
      if (more.size() > kMostHeld) {
        file_->append(more);
      } else {
        held_ += more;
      }
    });
  }

 private:
  /// Arrow writes each header apart, and a small file is then mostly system calls.
  static constexpr std::size_t kMostHeld = KiB(128).bytes;

  void flush() {
    if (!held_.empty()) file_->append(held_);
    held_.clear();
  }

  std::unique_ptr<WritableFile> file_;
  std::string held_;
  std::int64_t size_ = 0;
};

}  // namespace

ArrowInput::ArrowInput(const FileInfo& file) : file_(file_system_for(file.path)->open(file.path)), size_(file.size) {}

void ArrowInput::will_read(const std::vector<arrow::io::ReadRange>& chunks, std::size_t capacity) {
  fetcher_.reset();
  if (chunks.empty() || !file_->is_remote()) return;
  // A remote file's own buffer takes in a small row group with one request, and the groups after it too.
  constexpr std::int64_t kSmallGroup = std::int64_t{1} << 19U;
  const auto [first, last] = std::ranges::minmax(chunks, {}, &arrow::io::ReadRange::offset);
  if (last.offset + last.length - first.offset > kSmallGroup)
    fetcher_ = std::make_unique<ChunkFetcher>(*file_, chunks, capacity);
}

arrow::Status ArrowInput::Seek(std::int64_t position) {
  position_ = position;
  return arrow::Status::OK();
}

arrow::Result<std::int64_t> ArrowInput::Read(std::int64_t bytes, void* out) {
  const auto start = static_cast<std::uint64_t>(position_);
  const std::span<char> room(static_cast<char*>(out), static_cast<std::size_t>(bytes));
  std::size_t count = 0;
  ARROW_RETURN_NOT_OK(
      to_status([&] { count = fetcher_ ? fetcher_->read_at(start, room) : file_->read_at(start, room); }));
  position_ += static_cast<std::int64_t>(count);
  return static_cast<std::int64_t>(count);
}

arrow::Result<std::shared_ptr<arrow::Buffer>> ArrowInput::Read(std::int64_t bytes) {
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::ResizableBuffer> buffer,
                        arrow::AllocateResizableBuffer(std::min(bytes, size_), arrow_memory()));
  ARROW_ASSIGN_OR_RAISE(const std::int64_t count, Read(buffer->size(), buffer->mutable_data()));
  ARROW_RETURN_NOT_OK(buffer->Resize(count, false));
  return buffer;
}

std::shared_ptr<arrow::io::OutputStream> output_for_arrow(std::unique_ptr<WritableFile> file) {
  return std::make_shared<ArrowOutput>(std::move(file));
}

void check(const arrow::Status& status) {
  if (status.ok()) return;
  if (const auto thrown = std::dynamic_pointer_cast<Thrown>(status.detail())) std::rethrow_exception(thrown->exception);
  if (status.IsOutOfMemory()) throw FatalError(status.message());
  throw std::runtime_error(status.message());
}

}  // namespace millrace::formats
