#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "millrace/messages/message_format.h"
#include "millrace/transforms/par_do.h"

namespace millrace {
namespace detail {

// Records are known by their members, so that a program need not link the connector that it does not use.
template <class T>
concept KafkaRecord = requires(const T& record) { record.is_tombstone, record.topic, record.partition, record.offset; };

template <class T>
concept KinesisRecord = requires(const T& record) { record.data, record.shard_id, record.sequence_number; };

template <class T>
concept HoldsMessage =
    KafkaRecord<T> || KinesisRecord<T> || std::is_same_v<T, Bytes> || std::is_convertible_v<const T&, std::string_view>;

template <HoldsMessage In>
Message message_in(const In& input) {
  if constexpr (KafkaRecord<In>) {
    if (input.is_tombstone) {
      throw std::invalid_argument(
          "it is a tombstone, which has no value to decode; to drop those, call skipping_tombstones() on Decode");
    }
    Message message{input.value.text()};
    for (const auto& header : input.headers) {
      if (header.key == "__value_schema_id") message.schema_header = header.value.text();
    }
    return message;
  } else if constexpr (KinesisRecord<In>) {
    return {input.data.text()};
  } else if constexpr (std::is_same_v<In, Bytes>) {
    return {input.text()};
  } else {
    return {std::string_view(input)};
  }
}

template <KafkaRecord Record>
std::string place_of_record(const Record& record) {
  return fmt::format("topic {:?}, partition {}, offset {}", record.topic, record.partition, record.offset);
}

template <KinesisRecord Record>
std::string place_of_record(const Record& record) {
  const std::string place = fmt::format("shard {:?}, sequence number {}", record.shard_id, record.sequence_number);
  return record.sub_sequence_number == 0 ? place
                                         : fmt::format("{}, sub-sequence number {}", place, record.sub_sequence_number);
}

}  // namespace detail

/// A function from a message to a `T`. It is cheap to copy, and several threads may call it at once.
template <class T>
class MessageDecoder {
 public:
  /// Throws `std::invalid_argument` if the format's schema is not valid, or does not fit `T`.
  template <detail::MessageFormat Format>
  explicit MessageDecoder(const Format& format) : decode_(format.decoder(detail::value_type<T>())) {}

  /// Takes a Kafka or Kinesis record, `Bytes` or text. Throws `std::invalid_argument`, which gives the cause and a
  /// record's place.
  template <detail::HoldsMessage In>
  T operator()(const In& input) const {
    T value = detail::FieldAccess::make_default<T>();
    try {
      decode_(detail::message_in(input), &value);
    } catch (const std::invalid_argument& error) {
      if constexpr (detail::KafkaRecord<In> || detail::KinesisRecord<In>) {
        throw std::invalid_argument(fmt::format("{}: {}", detail::place_of_record(input), error.what()));
      } else {
        throw;
      }
    }
    return value;
  }

 private:
  detail::DecodeMessage decode_;
};

namespace detail {

template <class T, class In>
struct DecodeFn {
  void process(const In& input, Output<T>& out) const {
    if constexpr (KafkaRecord<In>) {
      if (skips_tombstones && input.is_tombstone) return;
    }
    out.emit(decode(input));
  }

  MessageDecoder<T> decode;
  bool skips_tombstones;
};

}  // namespace detail

/// The transform that `Decode` returns.
template <class T, class Format, bool Diverts = false>
class DecodeMessages : public LibraryTransform {
 public:
  DecodeMessages(const LibraryTransform& base, Format format, bool skips_tombstones = false,
                 std::optional<std::int64_t> limit = std::nullopt)
      : LibraryTransform(base), format_(std::move(format)), skips_tombstones_(skips_tombstones), limit_(limit) {}

  /// Drops Kafka's records that have no value. By default each is a failure, so that no deletion goes unnoticed.
  [[nodiscard]] DecodeMessages skipping_tombstones() const { return {*this, format_, true, limit_}; }

  /// An input that cannot be decoded goes, whole, to a second collection. With more than `limit` of them, the job
  /// fails.
  [[nodiscard]] DecodeMessages<T, Format, true> with_failures(std::optional<std::int64_t> limit = std::nullopt) const {
    return {*this, format_, skips_tombstones_, limit};
  }

  template <class In>
  auto expand(const PCollection<In>& input) const {
    static_assert(detail::HoldsMessage<In>,
                  "Decode needs a PCollection of kafka::Record, kinesis::Record, Bytes or std::string.");
    if constexpr (detail::HoldsMessage<In>) {
      const auto step = ParDo(detail::DecodeFn<T, In>{make_decoder(builder_of(input)), skips_tombstones_});
      if constexpr (Diverts) return step.with_failures(limit_).expand(input);
      else return step.expand(input);
    } else {
      return detail::Rejected{};
    }
  }

 private:
  MessageDecoder<T> make_decoder(graph::Builder& builder) const {
    try {
      return MessageDecoder<T>(format_);
    } catch (const std::invalid_argument& error) {
      builder.refuse(error.what());
    }
  }

  Format format_;
  bool skips_tombstones_;
  std::optional<std::int64_t> limit_;
};

/// Emits a `T` for each message, with the message's timestamp. The first that cannot be decoded stops the job.
template <class T, detail::MessageFormat Format>
DecodeMessages<T, Format> Decode(Format format, SourceLine line = SourceLine::current()) {
  return {{"Decode", line}, std::move(format)};
}

}  // namespace millrace
