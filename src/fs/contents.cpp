#include "millrace/fs/contents.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "fs/codec.h"
#include "fs/libarchive.h"
#include "millrace/base/byte_size.h"

namespace millrace {
namespace {

/// A stream whose first bytes can be looked at before they are read.
class PeekedStream final : public InputStream {
 public:
  explicit PeekedStream(std::unique_ptr<InputStream> source) : source_(std::move(source)) {
    // A tar header is the longest start that tells a format. A pipe that pauses is judged by what it has sent.
    constexpr std::size_t kTellingBytes = 512;
    constexpr std::size_t kHeadBytes = 4096;
    head_.resize(kHeadBytes);
    std::size_t size = 0;
    do {
      const std::size_t count = source_->read(std::span(head_).subspan(size));
      if (count == 0) break;
      size += count;
    } while (size < kTellingBytes && source_->is_ready());
    head_.resize(size);
    unread_ = head_;
  }

  std::string_view head() const { return head_; }

  std::size_t read(std::span<char> buffer) override {
    if (unread_.empty()) return source_->read(buffer);
    const std::size_t count = unread_.copy(buffer.data(), buffer.size());
    unread_.remove_prefix(count);
    return count;
  }

  bool is_ready() override { return !unread_.empty() || source_->is_ready(); }
  std::int64_t stored_position() const override { return source_->stored_position(); }

 private:
  std::unique_ptr<InputStream> source_;
  std::string head_;
  std::string_view unread_;
};

class CodecStream final : public InputStream {
 public:
  CodecStream(std::unique_ptr<InputStream> source, Compression compression, std::string name)
      : name_(std::move(name)),
        format_(compression == Compression::kGzip ? "gzip" : "zstd"),
        source_(std::move(source)),
        codec_(detail::make_decompressor(compression)) {}

  std::size_t read(std::span<char> buffer) override {
    std::span<char> room = buffer;
    while (room.size() == buffer.size()) {
      if (input_.empty()) input_ = {compressed_.data(), source_->read(compressed_)};
      const bool at_end = input_.empty();
      const bool complete = step(room);
      if (at_end && room.size() == buffer.size()) {
        if (complete) return 0;
        throw TruncatedFile(fmt::format("{} is truncated: its {} data ends too soon", name_, format_));
      }
    }
    return buffer.size() - room.size();
  }

  bool is_ready() override { return !input_.empty() || source_->is_ready(); }

  // Where compressions are nested, `input_` is not in stored bytes, so it must not take the position below zero.
  std::int64_t stored_position() const override {
    const std::int64_t fetched = source_->stored_position();
    return fetched > std::ssize(input_) ? fetched - std::ssize(input_) : fetched;
  }

 private:
  bool step(std::span<char>& room) {
    try {
      return codec_->step(input_, room, false);
    } catch (const std::runtime_error& error) {
      throw DamagedFile(fmt::format("{} is not valid {} data: {}", name_, format_, error.what()));
    }
  }

  std::string name_;
  std::string_view format_;
  std::unique_ptr<InputStream> source_;
  std::unique_ptr<detail::Codec> codec_;
  std::vector<char> compressed_ = std::vector<char>(detail::kCompressedBufferBytes);
  std::string_view input_;
};

[[noreturn]] void refuse_inflation(const std::string& name, std::int64_t stored, std::int64_t inflated) {
  throw DamagedFile(
      fmt::format("{} inflates as no real data does: its first {} bytes gave {}. If it is right, decompress it "
                  "yourself and read the result",
                  name, stored, inflated));
}

/// Refuses a small file that would keep a job busy for hours. Real data shrinks to a hundredth at the very best.
class BoundedInflation final : public InputStream {
 public:
  BoundedInflation(std::unique_ptr<InputStream> source, std::string name)
      : source_(std::move(source)), name_(std::move(name)) {}

  std::size_t read(std::span<char> buffer) override {
    constexpr auto kAlwaysAllowed = static_cast<std::int64_t>(MiB(128).bytes);
    constexpr std::int64_t kLargestRatio = 1000;
    const std::size_t count = source_->read(buffer);
    inflated_ += static_cast<std::int64_t>(count);
    if (inflated_ > kAlwaysAllowed && inflated_ / kLargestRatio > stored_position())
      refuse_inflation(name_, stored_position(), inflated_);
    return count;
  }

  bool is_ready() override { return source_->is_ready(); }
  std::int64_t stored_position() const override { return source_->stored_position(); }

 private:
  std::unique_ptr<InputStream> source_;
  std::string name_;
  std::int64_t inflated_ = 0;
};

/// A file that was cut off within its header cannot be known by its contents, so its name has the last word.
void refuse_bare_start(std::string_view head, const std::string& path) {
  constexpr std::size_t kLongestHeader = 18;
  if (head.size() < kLongestHeader && !head.ends_with('\n') && compression_of(path) != Compression::kNone)
    throw TruncatedFile(fmt::format("{} is truncated: it has only {} bytes", path, head.size()));
}

}  // namespace

Contents open_contents(std::unique_ptr<InputStream> stored, const std::string& path) {
  // A store may compress a file that was compressed already, but only a malicious one goes on and on.
  constexpr int kMostLayers = 4;
  const std::string name = name_for_errors(path);
  Contents contents{std::move(stored)};
  for (int layers = 0; layers <= kMostLayers; ++layers) {
    auto peeked = std::make_unique<PeekedStream>(std::move(contents.stream));
    Compression compression = detail::codec_that_accepts(peeked->head());
    if (compression != Compression::kNone) {
      contents.stream = std::make_unique<CodecStream>(std::move(peeked), compression, name);
    } else if (detail::Recognised seen = detail::recognise(peeked->head()); seen.is_compressed) {
      Contents inner = detail::decompress_by_libarchive(std::move(peeked), name);
      contents.stream = std::move(inner.stream);
      compression = inner.compression;
    } else {
      if (layers == 0) refuse_bare_start(peeked->head(), path);
      contents.archive = std::move(seen.archive);
      contents.stream = std::move(peeked);
      if (layers > 0) contents.stream = std::make_unique<BoundedInflation>(std::move(contents.stream), name);
      return contents;
    }
    if (layers == 0) contents.compression = compression;
  }
  throw DamagedFile(fmt::format("{} is compressed more than {} times over", name, kMostLayers));
}

void check_held_bytes(std::size_t held, std::int64_t position, const InputStream& stream, const std::string& path) {
  constexpr std::int64_t kLargestRatio = 200;
  if (held > MiB(8).bytes && position / kLargestRatio > stream.stored_position())
    refuse_inflation(name_for_errors(path), stream.stored_position(), position);
}

}  // namespace millrace
