#include "io/transcoder.h"

#include <fmt/format.h>
#include <strings.h>

#include <array>
#include <cerrno>
#include <stdexcept>

#include "millrace/io/encoding.h"

namespace millrace::detail {
namespace {

iconv_t open_descriptor(const std::string& encoding) {
  // Iconv takes an empty name for the locale's encoding, which differs between machines.
  iconv_t descriptor = encoding.empty() ? nullptr : iconv_open(kUtf8, encoding.c_str());
  if (descriptor != nullptr && reinterpret_cast<std::intptr_t>(descriptor) != -1) return descriptor;
  throw std::invalid_argument(
      fmt::format(R"("{}" is no encoding that iconv knows, such as "windows-1252" or "UTF-16")", encoding));
}

}  // namespace

bool names_utf8(const std::string& encoding) {
  return ::strcasecmp(encoding.c_str(), kUtf8) == 0 || ::strcasecmp(encoding.c_str(), "UTF8") == 0;
}

Transcoder::Transcoder(const std::string& encoding) : descriptor_(open_descriptor(encoding), iconv_close) {}

Transcoder::Outcome Transcoder::convert(std::string_view& bytes, std::string& text) {
  constexpr std::size_t kRoomForOneCharacter = 16;
  while (!bytes.empty()) {
    std::size_t room = 2 * bytes.size() + kRoomForOneCharacter;
    text.resize(text.size() + room);
    char* out = &text[text.size() - room];
    // Iconv does not write to its input.
    char* in = const_cast<char*>(bytes.data());  // NOLINT(cppcoreguidelines-pro-type-const-cast)
    std::size_t left = bytes.size();
    const bool has_stopped = iconv(descriptor_.get(), &in, &left, &out, &room) == SIZE_MAX;
    const int reason = errno;
    text.resize(text.size() - room);
    bytes.remove_prefix(bytes.size() - left);
    if (has_stopped && reason != E2BIG) return reason == EINVAL ? Outcome::kEndsInCharacter : Outcome::kInvalid;
  }
  return Outcome::kDone;
}

void Transcoder::finish(std::string& text) {
  std::array<char, 16> kept_back{};
  char* out = kept_back.data();
  std::size_t room = kept_back.size();
  iconv(descriptor_.get(), nullptr, nullptr, &out, &room);
  text.append(kept_back.data(), out);
}

bool has_plain_line_endings(const std::string& encoding) {
  if (encoding == kRawBytes || names_utf8(encoding)) return true;
  std::string_view bytes = "\r\n";
  std::string text;
  Transcoder(encoding).convert(bytes, text);
  return text == "\r\n";
}

}  // namespace millrace::detail
