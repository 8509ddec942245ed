#pragma once

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "millrace/formats/schema.h"

// These functions get and set values by their run-time description.
namespace millrace::formats {

using detail::Field;
using detail::ValueType;
using Kind = ValueType::Kind;

__extension__ using Wide = __int128;

/// Structs may contain themselves, so input could otherwise exhaust the stack.
inline constexpr int kDeepestNesting = 200;

// Times are in the years 1 to 9999. A count in the wrong unit usually lands beyond them.
inline constexpr std::int64_t kFirstSecond = -62'135'596'800;
inline constexpr std::int64_t kLastSecond = 253'402'300'799;

/// A value that does not fit its field.
class BadValue : public std::invalid_argument {
 public:
  explicit BadValue(const std::string& cause, std::string place = "")
      : invalid_argument(cause), place_(std::move(place)) {}

  /// Quotes the value before what is wrong with it.
  static BadValue of(std::string_view value, std::string_view fault);

  BadValue within(std::string_view name) const;

  /// Returns a message such as `column "a.b": cause`.
  std::string describe(std::string_view noun) const;

 private:
  std::string place_;
};

template <class T>
T& as(void* value) {
  return *static_cast<T*>(value);
}
template <class T>
const T& as(const void* value) {
  return *static_cast<const T*>(value);
}
inline void* member(void* row, const Field& field) { return static_cast<char*>(row) + field.offset; }
inline const void* member(const void* row, const Field& field) { return static_cast<const char*>(row) + field.offset; }

inline const ValueType& without_optional(const ValueType& type) {
  return type.kind == Kind::kOptional ? without_optional(type.element()) : type;
}
inline bool is_scalar(const ValueType& type) { return type.kind < Kind::kOptional; }

/// Whether a row must have a value for it.
bool is_required(const Field& field);

/// Throws `BadValue` if the type has nothing to stand for null.
void set_null(const ValueType& type, void* value);

/// Compares names, ignoring case, spaces, underscores and hyphens.
bool are_same_name(std::string_view a, std::string_view b);

/// The index of the name that the field goes by, or -1. Throws `std::runtime_error` if two could be meant.
int find_name(const Field& field, const std::vector<std::string>& names);

// Each setter throws `BadValue` rather than change a number, except by rounding it to a floating-point one.
void set_number(const ValueType& type, void* value, Wide number);
void set_number(const ValueType& type, void* value, double number);
void set_duration(const ValueType& type, void* value, Wide nanoseconds);

/// Reads a numeral as programs write it into a `Decimal`. Returns false for any other text.
bool read_decimal(std::string_view text, void* value);

/// Throws `BadValue` if the number has more than so many places.
void require_places(const Decimal& number, int places);

Wide get_integer(const ValueType& type, const void* value);
inline double get_float(const ValueType& type, const void* value) {
  return type.size == sizeof(float) ? as<float>(value) : as<double>(value);
}

/// A time counts from the epoch. What is finer than the type's tick is dropped.
void set_nanoseconds(const ValueType& type, void* value, Wide nanoseconds);
inline Wide get_nanoseconds(const ValueType& type, const void* value) {
  return Wide{as<std::int64_t>(value)} * type.tick.count();
}

/// Throws `BadValue`.
void require_utf8(std::string_view text);

}  // namespace millrace::formats
