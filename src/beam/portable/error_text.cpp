#include "beam/portable/error_text.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "millrace/coders/compare.h"

namespace millrace::portable {
namespace {

constexpr std::string_view kErrorMark = "[millrace:";

}  // namespace

std::string as_protobuf_text(std::string_view message) {
  const std::string quoted = fmt::format("{:?}", message);
  return absl::StrReplaceAll(quoted.substr(1, quoted.size() - 2), {{"\\\\", "\\"}, {"\\\"", "\""}, {"\\n", "\n"}});
}

std::string error_text(const PipelineError& error) {
  return fmt::format("{} {}{}]", as_protobuf_text(error.what()), kErrorMark,
                     absl::Base64Escape(detail::encoded(error.details()).bytes()));
}

std::optional<PipelineError> find_error(std::string_view text) {
  for (std::size_t at = 0; (at = text.find(kErrorMark, at)) != std::string_view::npos;) {
    at += kErrorMark.size();
    std::string bytes;
    if (!absl::Base64Unescape(text.substr(at, text.find(']', at) - at), &bytes)) continue;
    try {
      Decoder in(bytes);
      return PipelineError(decode<PipelineError::Details>(in));
    } catch (const DecodeError&) {  // The runner cut it short.
      continue;
    }
  }
  return std::nullopt;
}

}  // namespace millrace::portable
