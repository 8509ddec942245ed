#include "io/text_stream.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "base/byte_order_mark.h"
#include "io/transcoder.h"
#include "millrace/base/error.h"
#include "millrace/io/block_reader.h"

namespace millrace {
namespace {

class TranscodedStream final : public InputStream {
 public:
  TranscodedStream(std::unique_ptr<InputStream> source, const std::string& encoding, std::string path)
      : source_(std::move(source)), transcoder_(encoding), encoding_(encoding), path_(std::move(path)) {}

  std::size_t read(std::span<char> buffer) override {
    while (unread_.empty() && !at_end_) {
      // All the text before the fault has been read by now.
      if (is_faulty_) {
        throw std::runtime_error(fmt::format("{}, line {}: the text is not {}; set encoding to the file's own",
                                             name_for_errors(path_), line_, encoding_));
      }
      convert_more();
    }
    const std::size_t count = unread_.copy(buffer.data(), buffer.size());
    unread_.remove_prefix(count);
    return count;
  }

  bool is_ready() override { return !unread_.empty() || source_->is_ready(); }
  std::int64_t stored_position() const override { return source_->stored_position(); }

 private:
  void convert_more() {
    constexpr std::size_t kStepBytes = std::size_t{64} << 10U;
    const std::size_t kept = bytes_.size();
    bytes_.resize(kept + kStepBytes);
    bytes_.resize(kept + source_->read(std::span(bytes_).subspan(kept)));
    const bool source_has_ended = bytes_.size() == kept;

    const bool follows_carriage_return = text_.ends_with('\r');
    text_.clear();
    std::string_view rest = bytes_;
    is_faulty_ = transcoder_.convert(rest, text_) == detail::Transcoder::Outcome::kInvalid ||
                 (source_has_ended && !rest.empty());
    bytes_.erase(0, bytes_.size() - rest.size());
    at_end_ = source_has_ended && !is_faulty_;
    if (at_end_) transcoder_.finish(text_);
    unread_ = text_;
    line_ += count_lines(text_) - (follows_carriage_return && text_.starts_with('\n') ? 1 : 0);
  }

  std::unique_ptr<InputStream> source_;
  detail::Transcoder transcoder_;
  std::string encoding_;
  std::string path_;
  std::string bytes_;  // The start of a character whose rest is still to come.
  std::string text_;
  std::string_view unread_;
  std::int64_t line_ = 1;
  bool is_faulty_ = false;
  bool at_end_ = false;
};

}  // namespace

void check_encoding(const std::string& encoding) { const detail::Transcoder transcoder(encoding); }

std::string not_utf8_advice(std::string_view setting) {
  return fmt::format(R"(set {} to the file's own, such as "windows-1252")", setting);
}

bool can_enter_anywhere(const FileInfo& file, const std::string& encoding) {
  if (file.path == kStandardStream || !detail::names_utf8(encoding)) return false;
  try {
    const Contents contents = open_contents(file);
    return contents.compression == Compression::kNone && contents.archive.empty();
  } catch (const FatalError&) {
    throw;
  } catch (const std::runtime_error&) {
    return false;
  }
}

void detail::refuse_archive(const Contents& contents, const std::string& path) {
  if (contents.archive.empty()) return;
  throw std::runtime_error(fmt::format("{} is a {} archive; unpack it, and read the files that it holds{}",
                                       name_for_errors(path), contents.archive,
                                       path.ends_with(".xlsx") ? ". Save a workbook as CSV" : ""));
}

std::unique_ptr<InputStream> detail::transcoded(std::unique_ptr<InputStream> source, const std::string& encoding,
                                                const std::string& path) {
  if (names_utf8(encoding)) return source;
  return std::make_unique<TranscodedStream>(std::move(source), encoding, path);
}

std::size_t detail::size_of_byte_order_mark(std::string_view start, const std::string& path) {
  using std::string_view_literals::operator""sv;
  const bool is_utf32 = start.starts_with("\xFF\xFE\0\0"sv) || start.starts_with("\0\0\xFE\xFF"sv);
  if (is_utf32 || start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF")) {
    throw std::runtime_error(fmt::format(R"({0} is {1}, not UTF-8, from line 1; set encoding to "{1}")",
                                         name_for_errors(path), is_utf32 ? "UTF-32" : "UTF-16"));
  }
  return start.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
}

void detail::refuse_unmarked_utf16(std::string_view start, const std::string& path) {
  // More zeros than two are the hole that a log gets when it is truncated under its writer.
  if (start.size() < 4 || std::ranges::count(start.substr(0, 4), '\0') < 2 || start.find_first_not_of('\0') > 3) return;
  throw std::runtime_error(fmt::format(
      "{}, line 1: the file has zero bytes, so it is not UTF-8 text. If it is UTF-16, set encoding to \"UTF-16{}\"; if "
      "it is compressed in another way, such as Snappy, decompress it first",
      name_for_errors(path), start.front() == '\0' ? "BE" : "LE"));
}

}  // namespace millrace
