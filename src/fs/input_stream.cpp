#include "millrace/fs/input_stream.h"

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <chrono>
#include <stdexcept>
#include <utility>

#include "base/descriptor.h"

namespace millrace {
namespace {

class FileStream final : public InputStream {
 public:
  FileStream(FileInfo info, std::uint64_t offset) : info_(std::move(info)), file_(open(info_)), offset_(offset) {}

  std::size_t read(std::span<char> buffer) override {
    const std::size_t count = file_->read_at(offset_, buffer);
    offset_ += count;
    if (count == 0 && std::cmp_less(offset_, info_.size)) {
      throw std::runtime_error(fmt::format("{} became shorter while it was being read", info_.path));
    }
    return count;
  }

  std::int64_t stored_position() const override { return static_cast<std::int64_t>(offset_); }

 private:
  /// Without a version, what is known of the file may be out of date.
  static std::unique_ptr<ReadableFile> open(const FileInfo& info) {
    const std::shared_ptr<FileSystem> file_system = file_system_for(info.path);
    return info.version.empty() ? file_system->open(info.path) : file_system->open_found(info);
  }

  FileInfo info_;
  std::unique_ptr<ReadableFile> file_;
  std::uint64_t offset_;
};

class StandardInput final : public InputStream {
 public:
  std::size_t read(std::span<char> buffer) override {
    const ssize_t count = ::read(STDIN_FILENO, buffer.data(), buffer.size());
    if (count < 0) detail::throw_errno("read", "standard input");
    position_ += count;
    return static_cast<std::size_t>(count);
  }

  std::int64_t stored_position() const override { return position_; }

  bool is_ready() override {
    constexpr int kMomentMilliseconds = 50;
    // However the input trickles, its reader hears of it within the moment.
    const auto now = std::chrono::steady_clock::now();
    if (now > pause_at_) {
      pause_at_ = now + std::chrono::milliseconds(2 * kMomentMilliseconds);
      return false;
    }
    pollfd input{STDIN_FILENO, POLLIN, 0};
    return ::poll(&input, 1, kMomentMilliseconds) > 0;
  }

 private:
  std::chrono::steady_clock::time_point pause_at_{};
  std::int64_t position_ = 0;
};

}  // namespace

std::unique_ptr<InputStream> open_stored(const FileInfo& file, std::uint64_t offset) {
  if (file.path == kStandardStream) return std::make_unique<StandardInput>();
  return std::make_unique<FileStream>(file, offset);
}

std::string name_for_errors(const std::string& path) { return path == kStandardStream ? "standard input" : path; }

}  // namespace millrace
