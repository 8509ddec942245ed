#pragma once

#include <concepts>
#include <functional>
#include <string>
#include <string_view>

#include "millrace/formats/make_row.h"
#include "millrace/formats/schema.h"

// A format of messages makes these two functions for a type that it knows only by its run-time description.
namespace millrace::detail {

struct Message {
  std::string_view bytes{};

  /// The header in which a Kafka producer may name the message's schema. It is empty if there is none.
  std::string_view schema_header{};
};

// Several threads may call either at once. They throw `std::invalid_argument` if the message or the value is at fault,
// and `FatalError` otherwise.

/// Fills a value that is as its default constructor leaves it.
using DecodeMessage = std::function<void(const Message& message, void* value)>;

/// Appends the value's message.
using EncodeMessage = std::function<void(const void* value, std::string& out)>;

/// Both members throw `std::invalid_argument` if the format's settings are wrong, or do not fit the type.
template <class Format>
concept MessageFormat = requires(const Format& format, const ValueType& type, MakeRow make_value) {
  { format.decoder(type) } -> std::same_as<DecodeMessage>;
  { format.encoder(type, make_value) } -> std::same_as<EncodeMessage>;
};

}  // namespace millrace::detail
