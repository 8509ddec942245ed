// Writes JSON that loses nothing of a stored value, and that is safe to show in a terminal.
#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "millrace/base/time.h"
#include "millrace/coders/byte_stream.h"

namespace millrace::inspect {

/// A report, or a part of one. Its strings may hold any bytes, so it is printed by `JsonWriter` and never by `dump()`.
using Json = nlohmann::ordered_json;

/// Appends JSON to a buffer. The caller supplies the punctuation between values.
class JsonWriter {
 public:
  void put_raw(std::string_view json) { out_.put_raw(json); }
  void put_raw(char punctuation) { out_.put_byte(static_cast<std::uint8_t>(punctuation)); }

  void put_bool(bool value) { put_raw(value ? "true" : "false"); }

  /// An integer beyond 2^53 becomes a string of its digits, since many readers of JSON would round the number.
  void put_integer(std::int64_t value);
  void put_integer(std::uint64_t value);

  /// JSON has no number for NaN or the infinities, so they become "NaN", "Infinity" and "-Infinity".
  void put_real(double value);
  void put_real(float value);

  /// Writes UTF-8 as a string, with control characters escaped, and any other bytes as `{"hex":"ff00"}`.
  void put_text(std::string_view bytes);
  void put_hex(std::string_view bytes);

  void put_time(Timestamp time);
  void put_window(const Window& window);
  void put_json(const Json& value);

  std::string_view text() const { return out_.bytes(); }
  void clear() { out_.clear(); }

 private:
  Encoder out_;

  // Neighbouring values often share a time, and formatting one is slow.
  Timestamp last_time_{};
  std::string last_time_text_;
};

/// Returns the value as `JsonWriter` writes it.
std::string to_json_text(const Json& value);

/// Formats a time as `format_time` does, except that the ends of time are "min" and "max", and `kNoTime` is "never".
std::string time_text(Timestamp time);

/// Returns the text with `\xNN` in place of each byte that a terminal might act on, or that is not UTF-8.
std::string printable(std::string_view text);

}  // namespace millrace::inspect
