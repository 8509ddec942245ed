#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/formats/scalar_text.h"

// Avro and protobuf have schemas that say what each value is. These are the rules, for both, by which such a value
// goes to or from a field of a struct.
namespace millrace::formats {

/// What a schema says a value with no parts is, however it is encoded.
enum class Stored : std::uint8_t { kFlag, kInteger, kFloat, kDouble, kDecimal, kText, kBytes, kTime, kDate, kSpan };

/// Throws `BadValue`, which says that the schema's type does not fit the field's.
[[noreturn]] void throw_misfit(std::string_view stored_name, const ValueType& type, std::string_view advice = "");

// These throw `BadValue` for a struct's field that a schema lacks: the first in reading, and the second in writing.
[[noreturn]] void throw_not_in_schema(const Field& field);
[[noreturn]] void throw_would_be_lost(const Field& field);

/// Returns the field that goes by each name, or null where none does. Throws `BadValue` if a field could have two.
std::vector<const Field*> match_fields(const ValueType& row, const std::vector<std::string>& names);

/// Spells the 16 bytes of a UUID.
std::string uuid_text(std::string_view bytes);

/// Sets values of one field. Each method is for one kind of stored value, and throws `BadValue` if that does not fit.
class ScalarSetter {
 public:
  /// `type` is the field's own, or one within it. Throws `BadValue` if it can take no value of the stored kind.
  ScalarSetter(Stored stored, std::string_view stored_name, const Field& field, const ValueType& type,
               const Conventions& conventions);

  void set_flag(bool flag, void* value) const;
  void set_integer(Wide number, void* value) const;
  void set_float(float number, void* value) const;
  void set_double(double number, void* value) const;
  void set_decimal(Wide units, int places, void* value) const;

  /// This takes stored bytes too. They are checked to be UTF-8 unless the field is `Bytes`.
  void set_text(std::string_view text, void* value) const;

  /// Takes a date too. A time with no zone is in UTC, though text then does not say so.
  void set_time(Wide nanoseconds, void* value, bool has_zone = true) const;
  void set_span(Wide nanoseconds, void* value) const { set_duration(*type_, value, nanoseconds); }

 private:
  void set_numeral(std::string_view numeral, void* value) const;

  Stored stored_;
  const Field* field_;
  const ValueType* type_;
  Conventions conventions_;
};

/// Gets values of one field, as one kind of stored value. Each method throws `BadValue` for one that it would change.
class ScalarGetter {
 public:
  /// Throws `BadValue` if the type's values cannot be stored as that kind.
  ScalarGetter(Stored stored, std::string_view stored_name, const Field& field, const ValueType& type);

  /// Takes a flag too. Throws if the number is outside the stored range.
  Wide integer(const void* value, Wide least, Wide most) const;
  double floating(const void* value) const;
  Decimal decimal(const void* value) const;

  /// Gives bytes too. The result may be a view of `scratch`.
  std::string_view text(const void* value, std::string& scratch) const;

  /// Counts a time, date or span in ticks of so many nanoseconds. A time loses what is finer, and a span may not.
  Wide ticks(const void* value, std::int64_t tick, Wide least, Wide most) const;

 private:
  Stored stored_;
  const Field* field_;
  const ValueType* type_;
};

}  // namespace millrace::formats
