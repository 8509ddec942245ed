#include "io/line_decoder.h"

#include <fmt/format.h>

#include "millrace/fs/input_stream.h"
#include "millrace/io/encoding.h"

namespace millrace::detail {

LineDecoder::LineDecoder(const std::string& encoding) : encoding_(encoding), is_raw_(encoding == kRawBytes) {
  if (!is_raw_ && !names_utf8(encoding) && has_plain_line_endings(encoding)) transcoder_.emplace(encoding);
}

std::optional<std::string_view> LineDecoder::decode(std::string_view line) {
  if (!transcoder_) return is_raw_ || is_utf8(line) ? std::optional(line) : std::nullopt;
  text_.clear();
  const Transcoder::Outcome outcome = transcoder_->convert(line, text_);
  transcoder_->finish(text_);
  return outcome == Transcoder::Outcome::kDone ? std::optional<std::string_view>(text_) : std::nullopt;
}

std::runtime_error LineDecoder::refusal(const std::string& path, std::int64_t line) const {
  return std::runtime_error(fmt::format(R"({}, line {}: the text is not {}; {}, or to "{}" for its bytes as they are)",
                                        name_for_errors(path), line, encoding_, not_utf8_advice("encoding"),
                                        kRawBytes));
}

}  // namespace millrace::detail
