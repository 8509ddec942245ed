#include "millrace/fs/input_stream.h"

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <chrono>
#include <stdexcept>
#include <utility>
#include <vector>

#include "base/descriptor.h"
#include "fs/codec.h"
#include "millrace/fs/compression.h"

namespace millrace {
namespace {

class FileStream final : public InputStream {
 public:
  FileStream(FileInfo info, std::uint64_t offset)
      : info_(std::move(info)), file_(file_system_for(info_.path)->open(info_.path)), offset_(offset) {}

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
  FileInfo info_;
  std::unique_ptr<ReadableFile> file_;
  std::uint64_t offset_;
};

class StandardInput final : public InputStream {
 public:
  std::size_t read(std::span<char> buffer) override {
    const ssize_t count = ::read(STDIN_FILENO, buffer.data(), buffer.size());
    if (count < 0) detail::throw_errno("read", "standard input");
    return static_cast<std::size_t>(count);
  }

  bool is_ready() override {
    constexpr int kMomentMilliseconds = 50;
    // However the input trickles, its reader hears of it within the moment.
    const auto now = std::chrono::steady_clock::now();
    if (now > pause_at_) return pause_at_ = now + std::chrono::milliseconds(2 * kMomentMilliseconds), false;
    pollfd input{STDIN_FILENO, POLLIN, 0};
    return ::poll(&input, 1, kMomentMilliseconds) > 0;
  }

 private:
  std::chrono::steady_clock::time_point pause_at_{};
};

class DecompressingStream final : public InputStream {
 public:
  DecompressingStream(const FileInfo& file, Compression compression)
      : path_(file.path),
        format_(compression == Compression::kGzip ? "gzip" : "zstd"),
        source_(file, 0),
        codec_(detail::make_decompressor(compression)) {}

  std::size_t read(std::span<char> buffer) override {
    std::span<char> room = buffer;
    while (room.size() == buffer.size()) {
      if (input_.empty()) input_ = {compressed_.data(), source_.read(compressed_)};
      const bool at_end = input_.empty();
      const bool complete = step(room);
      if (at_end && room.size() == buffer.size()) {
        if (complete) return 0;
        throw TruncatedFile(fmt::format("{} is truncated: its {} data ends too soon", path_, format_));
      }
    }
    return buffer.size() - room.size();
  }

  std::int64_t stored_position() const override { return source_.stored_position() - std::ssize(input_); }

 private:
  bool step(std::span<char>& room) {
    try {
      return codec_->step(input_, room, false);
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(fmt::format("{} is not valid {} data: {}", path_, format_, error.what()));
    }
  }

  std::string path_;
  std::string_view format_;
  FileStream source_;
  std::unique_ptr<detail::Codec> codec_;
  std::vector<char> compressed_ = std::vector<char>(detail::kCompressedBufferBytes);
  std::string_view input_;
};

}  // namespace

std::unique_ptr<InputStream> open_stream(const FileInfo& file, std::uint64_t offset) {
  if (file.path == kStandardStream) return std::make_unique<StandardInput>();
  const Compression compression = compression_of(file.path);
  if (compression == Compression::kNone) return std::make_unique<FileStream>(file, offset);
  if (offset != 0)
    throw std::logic_error(fmt::format("{} is compressed, and can only be read from its start", file.path));
  return std::make_unique<DecompressingStream>(file, compression);
}

}  // namespace millrace
