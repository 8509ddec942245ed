#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "millrace/base/kv.h"
#include "millrace/messages/message_format.h"
#include "millrace/transforms/map.h"

namespace millrace {

/// A function from a `T` to a message. It is cheap to copy, and several threads may call it at once.
template <class T>
class MessageEncoder {
 public:
  /// Throws `std::invalid_argument` if the format's schema is not valid, or does not fit `T`.
  template <detail::MessageFormat Format>
  explicit MessageEncoder(const Format& format)
      : encode_(format.encoder(detail::value_type<T>(), detail::make_row<T>)) {}

  /// Throws `std::invalid_argument`, which names the field that the format cannot hold.
  Bytes operator()(const T& value) const {
    Bytes message;
    encode_(&value, message.edit());
    return message;
  }

 private:
  detail::EncodeMessage encode_;
};

namespace detail {

struct NoMessageKey {};

template <class Key>
std::string message_key(const Key& key) {
  if constexpr (std::is_convertible_v<const Key&, std::string_view>) return std::string(key);
  else if constexpr (std::is_integral_v<Key>) return std::to_string(key);
  else static_assert(kNever<Key>, "with_key: the function must return text or an integer.");
}

}  // namespace detail

/// The transform that `Encode` returns.
template <class Format, class KeyFn = detail::NoMessageKey, bool Diverts = false>
class EncodeMessages : public LibraryTransform {
 public:
  EncodeMessages(const LibraryTransform& base, Format format, KeyFn key_of = {},
                 std::optional<std::int64_t> limit = std::nullopt)
      : LibraryTransform(base), format_(std::move(format)), key_of_(std::move(key_of)), limit_(limit) {}

  /// Emits `KV<std::string, Bytes>`, as the Kafka and Kinesis sinks take. `key_of` is a function or a member pointer,
  /// and gives text or an integer.
  template <class Fn>
  [[nodiscard]] EncodeMessages<Format, Fn, Diverts> with_key(Fn key_of) const {
    return {*this, format_, std::move(key_of), limit_};
  }

  /// An element that the format cannot hold goes to a second collection. With more than `limit` of them, the job fails.
  [[nodiscard]] EncodeMessages<Format, KeyFn, true> with_failures(
      std::optional<std::int64_t> limit = std::nullopt) const {
    return {*this, format_, key_of_, limit};
  }

  template <class T>
  auto expand(const PCollection<T>& input) const {
    const auto step = Map(function_for<T>(make_encoder<T>(builder_of(input))));
    if constexpr (Diverts) return step.with_failures(limit_).expand(input);
    else return step.expand(input);
  }

 private:
  template <class T>
  MessageEncoder<T> make_encoder(graph::Builder& builder) const {
    try {
      return MessageEncoder<T>(format_);
    } catch (const std::invalid_argument& error) {
      builder.refuse(error.what());
    }
  }

  template <class T>
  auto function_for(MessageEncoder<T> encode) const {
    if constexpr (std::is_same_v<KeyFn, detail::NoMessageKey>) {
      return encode;
    } else {
      return [encode = std::move(encode), key_of = key_of_](const T& element) {
        return KV<std::string, Bytes>{detail::message_key(std::invoke(key_of, element)), encode(element)};
      };
    }
  }

  Format format_;
  KeyFn key_of_;
  std::optional<std::int64_t> limit_;
};

/// Emits each element's message, as `Bytes`.
template <detail::MessageFormat Format>
EncodeMessages<Format> Encode(Format format, SourceLine line = SourceLine::current()) {
  return {{"Encode", line}, std::move(format)};
}

}  // namespace millrace
