#include "io/watched_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "io/text_stream.h"
#include "millrace/base/error.h"
#include "millrace/base/hash.h"
#include "millrace/base/log.h"

namespace millrace::detail {
namespace {

constexpr auto kHashedBytes = static_cast<std::int64_t>(LineReader::kRememberedBytes);

/// A plain file that may be truncated and written again between two reads. Each read therefore checks that the bytes
/// before it are still the ones that were read last.
class GrowingFile final : public InputStream {
 public:
  GrowingFile(const std::string& path, std::int64_t offset)
      : file_(file_system_for(path)->open(path)), offset_(static_cast<std::uint64_t>(offset)) {}

  std::size_t read(std::span<char> buffer) override {
    constexpr std::size_t kCheckedBytes = 256;
    const std::size_t count = file_->read_at(offset_, buffer);
    std::string before(last_read_.size(), '\0');
    if (file_->read_at(offset_ - before.size(), before) != before.size() || before != last_read_) throw FileChanged();
    offset_ += count;
    const std::size_t kept = std::min(count, kCheckedBytes);
    if (count > 0) last_read_.assign(buffer.data() + count - kept, kept);
    return count;
  }

  std::int64_t stored_position() const override { return static_cast<std::int64_t>(offset_); }

 private:
  std::unique_ptr<ReadableFile> file_;
  std::uint64_t offset_;
  std::string last_read_;
};

/// The file as it is now, since it may have changed since the look. A file on a disk may even have shrunk.
std::unique_ptr<InputStream> open_as_it_is(const FileInfo& file, std::int64_t offset) {
  return open_stored({.path = file.path, .size = file.identity.empty() ? file.size : 0},
                     static_cast<std::uint64_t>(offset));
}

Contents contents_of(const FileInfo& file) { return open_contents(open_as_it_is(file, 0), file.path); }

/// A reader that has gone up to `offset`, or to the end of a shorter text, and remembers the bytes before there.
std::unique_ptr<LineReader> open_at(const FileInfo& file, Contents contents, const TextFormat& format,
                                    std::int64_t offset) {
  const bool is_plain = contents.compression == Compression::kNone;
  const std::int64_t start = is_plain ? std::max<std::int64_t>(offset - kHashedBytes, 0) : 0;
  if (is_plain && file_system_for(file.path)->shows_unfinished_files()) {
    contents.stream = std::make_unique<GrowingFile>(file.path, start);
  } else if (start > 0) {
    contents.stream = open_as_it_is(file, start);
  }
  auto lines = std::make_unique<LineReader>(file, format, std::move(contents.stream), start);
  lines->skip_to(offset);
  return lines;
}

/// Rethrows the exception that is being handled, as `FileChanged` if a change of the file explains it.
[[noreturn]] void rethrow_as_change(const FileInfo& file) {
  try {
    throw;
  } catch (const FatalError&) {
    throw;
  } catch (const std::runtime_error&) {
    const std::optional<FileInfo> now = file_system_for(file.path)->stat(file.path);
    // A plain file on a disk changes with every line that is appended, which excuses nothing.
    const bool may_grow = !file.identity.empty() && compression_of(file.path) == Compression::kNone;
    if (!now || now->identity != file.identity || (!may_grow && now->version != file.version)) throw FileChanged();
    throw;
  }
}

}  // namespace

WatchedText::WatchedText(const std::string& path, const WatchedFile& file, const TextFormat& format)
    : file_(file.info(path)), format_(format) {
  try {
    Contents contents = contents_of(file_);
    refuse_archive(contents, path);
    is_compressed_ = contents.compression != Compression::kNone;
    lines_ = open_at(file_, std::move(contents), format, file.offset);
    if (file.offset == 0) lines_->skip_header();
  } catch (...) {
    rethrow_as_change(file_);
  }
  if (file.offset == 0) {
    // With nothing read, only these tell that the file was not rotated between the look and now.
    const std::string_view head = lines_->head().substr(0, static_cast<std::size_t>(file.unread_start.head_size));
    if (file.unread_start.head_size > 0 && hash_bytes(head) != file.unread_start.head) throw FileChanged();
    if (!file.identity.empty() && file_system_for(path)->stat(path).value_or(FileInfo()).identity != file.identity)
      throw FileChanged();
    return;
  }
  const bool has_tail = file.fingerprint.head_size == 0 || hash_bytes(lines_->text_before()) == file.fingerprint.tail;
  if (lines_->position() != file.offset || !has_tail) throw FileChanged();
  is_at_old_end_ = !lines_->text_before().ends_with(format.delimiter.value_or("\n"));
}

bool WatchedText::is_at(const std::string& path, const WatchedFile& file) const {
  const bool may_grow = !file.identity.empty() && !is_compressed_;
  return lines_->position() == file.offset && path == file_.path && file.identity == file_.identity &&
         (may_grow || file.version == file_.version);
}

std::optional<std::string_view> WatchedText::next() {
  try {
    return std::exchange(is_at_old_end_, false) ? next_after_old_end() : lines_->next();
  } catch (...) {
    rethrow_as_change(file_);
  }
}

std::string_view WatchedText::decode(std::string_view line, std::int64_t offset) {
  if (const std::optional<std::string_view> decoded = decoder_.decode(line)) return *decoded;
  try {
    throw decoder_.refusal(file_.path, line_number_at(file_, format_, offset));
  } catch (...) {
    rethrow_as_change(file_);
  }
}

std::optional<std::string_view> WatchedText::next_after_old_end() {
  const std::int64_t start = lines_->position();
  const bool follows_carriage_return = !format_.delimiter && lines_->text_before().ends_with('\r');
  const std::optional<std::string_view> line = lines_->next();
  if (!line || !lines_->line_was_ended()) return line;
  if (follows_carriage_return) {
    const bool is_its_line_feed = lines_->position() == start + 1 && lines_->text_before().ends_with('\n');
    return is_its_line_feed ? lines_->next() : line;
  }
  // The ending of the line that was emitted has come after all.
  if (line->empty()) return lines_->next();
  log(LogLevel::kWarning, fmt::format("{} was taken to end at byte {}, but its line went on. The rest of that line is "
                                      "emitted as another",
                                      file_.path, start));
  return line;
}

void WatchedText::sign(WatchedFile& file) const {
  Fingerprint& fingerprint = file.fingerprint;
  fingerprint.tail = hash_bytes(lines_->text_before(file.offset));
  const std::string_view head = lines_->head().substr(0, static_cast<std::size_t>(file.offset));
  if (std::ssize(head) <= fingerprint.head_size) return;
  fingerprint.head_size = std::ssize(head);
  fingerprint.head = hash_bytes(head);
}

const std::string& TextProbe::head() {
  if (!std::exchange(has_head_, true))
    read_up_to(kHashedBytes, [this](const LineReader& lines) { head_ = lines.head(); });
  return head_;
}

TextProbe::Tail TextProbe::tail_at(std::int64_t offset) const {
  Tail tail;
  read_up_to(offset, [&tail](const LineReader& lines) { tail = {lines.position(), hash_bytes(lines.text_before())}; });
  return tail;
}

void TextProbe::read_up_to(std::int64_t offset, const std::function<void(const LineReader&)>& take) const {
  // A file on a disk may have grown since its size was taken, so that size bounds only a search for its end.
  const bool is_bounded = offset == INT64_MAX || file_.identity.empty();
  try {
    Contents contents = contents_of(file_);
    if (is_bounded && contents.compression == Compression::kNone) offset = std::min(offset, file_.size);
    take(*open_at(file_, std::move(contents), {}, offset));
  } catch (const DamagedFile&) {
    return;
  } catch (...) {
    rethrow_as_change(file_);
  }
}

std::optional<Fingerprint> TextProbe::fingerprint_at(std::int64_t offset) {
  const Tail tail = tail_at(offset);
  if (tail.end != offset) return std::nullopt;
  const std::string_view first = std::string_view(head()).substr(0, static_cast<std::size_t>(offset));
  return Fingerprint{std::ssize(first), hash_bytes(first), tail.hash};
}

bool TextProbe::starts_as(const WatchedFile& file) {
  const Fingerprint& wanted = file.known_start();
  if (wanted.head_size == 0) return false;
  if (hash_bytes(std::string_view(head()).substr(0, static_cast<std::size_t>(wanted.head_size))) != wanted.head)
    return false;
  if (file.offset == 0) return true;
  const Tail tail = tail_at(file.offset);
  return tail.end == file.offset && tail.hash == wanted.tail;
}

bool TextProbe::is_prefix_of(TextProbe& other) {
  if (!other.head().starts_with(head())) return false;
  const Tail ours = tail_at(INT64_MAX);
  const Tail theirs = other.tail_at(ours.end);
  return ours.end == theirs.end && (ours.end == 0 || ours.hash == theirs.hash);
}

}  // namespace millrace::detail
