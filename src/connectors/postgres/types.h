#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/formats/fields.h"
#include "connectors/postgres/session.h"

// Which fields go with which columns.
namespace millrace::postgres {

/// The kinds of value that fields and columns have in common. Batches in checkpoints hold these codes.
enum class Family : char {
  kBool = 'b',
  kInteger = 'i',
  kFloat = 'f',
  kDecimal = 'n',
  kText = 's',
  kBytes = 'x',
  kJson = 'j',
  kTime = 't',
  kDate = 'd',
  kDuration = 'p',
};

/// What is known of a field once its struct is gone.
struct FieldShape {
  /// Throws `std::invalid_argument` for a type that no column can hold.
  static FieldShape of(const formats::Field& field);

  std::string name{};
  Family family = Family::kText;
  std::uint8_t size = 0;  ///< The bytes of an integer or a floating-point number.
  bool is_list = false;
};

/// Describes each field of a row. Throws `std::invalid_argument`.
std::vector<FieldShape> shapes_of(const formats::ValueType& row);

/// Returns the type of the field's value, or of its elements if it is a list.
const formats::ValueType& scalar_type_of(const formats::Field& field);

/// Returns the index of the field's column, if there is one. An exact name wins over one that differs only in case and
/// underscores.
std::optional<std::size_t> find_column(const std::string& field, const std::vector<Column>& columns);

/// Says that the field has no column, and lists those that there are.
std::string describe_missing_column(const std::string& field, const std::vector<Column>& columns);

/// Shows a value as `name: text`, cut short if it is long.
std::string describe_value(std::string_view name, std::optional<std::string_view> text);

bool is_integer(const Column& column);

// These throw `FatalError` if the types do not go together, or if values would be rounded without a word.
void require_writable(const FieldShape& field, const Column& column);
void require_readable(const FieldShape& field, const Column& column);

/// Returns how many places the column keeps, if the server would round some of the field's values to them.
std::optional<int> places_kept(const FieldShape& field, const Column& column);

}  // namespace millrace::postgres
