#pragma once

#include <millrace/coders/encode.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

namespace nexmark {

/// An event's text. It has characters of its own, or else shares another's, as a String in Java may.
class Text {
 public:
  Text() = default;
  explicit Text(std::string characters) : own_(std::move(characters)) {}

  const std::string& str() const { return shared_ != nullptr ? *shared_ : own_; }

  /// Gives it characters of its own, in the buffer that it already has.
  Text& operator=(std::string_view characters) {
    shared_ = nullptr;
    own_ = characters;
    return *this;
  }

  /// `original` must stay as it is for as long as this text, or any copy of it, is in use.
  void share(const Text& original) { shared_ = &original.str(); }

  /// Millrace counts this against its memory limit.
  std::size_t heap_size() const { return own_.capacity() > std::string().capacity() ? own_.capacity() : 0; }

 private:
  const std::string* shared_ = nullptr;
  std::string own_;
};

}  // namespace nexmark

template <>
struct millrace::Coder<nexmark::Text> {
  static constexpr std::string_view name = "nexmark.Text.v1";
  static constexpr bool deterministic = true;
  static void encode(const nexmark::Text& text, Encoder& out) { millrace::encode(text.str(), out); }
  static nexmark::Text decode(Decoder& in) { return nexmark::Text(millrace::decode<std::string>(in)); }
};
