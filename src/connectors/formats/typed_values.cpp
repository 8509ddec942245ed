#include "connectors/formats/typed_values.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <array>
#include <cmath>

namespace millrace::formats {
namespace {

std::string_view name_of_kind(const ValueType& type) {
  constexpr std::array<std::string_view, 15> kNames{
      "a bool", "an integer", "an integer", "a Decimal",   "a double", "a std::string", "Bytes",   "RawJson",
      "a time", "a date",     "a duration", "an optional", "a list",   "a map",         "a struct"};
  if (type.kind == Kind::kFloat && type.size == sizeof(float)) return "a float";
  return kNames.at(static_cast<std::size_t>(type.kind));
}

bool holds_numbers(const ValueType& type) { return type.kind <= Kind::kFloat; }
bool holds_integers(const ValueType& type) { return type.kind == Kind::kSigned || type.kind == Kind::kUnsigned; }
bool holds_instants(const ValueType& type) { return type.kind == Kind::kTime || type.kind == Kind::kDate; }
bool holds_spelling(const ValueType& type) { return type.kind == Kind::kText || type.kind == Kind::kRawJson; }
bool holds_epoch_counts(const Field& field, const ValueType& type) {
  return holds_instants(type) && field.epoch_unit.count() > 0;
}

bool can_set(Stored stored, const Field& field, const ValueType& type) {
  const bool takes_numbers = holds_numbers(type) || holds_spelling(type);
  switch (stored) {
    case Stored::kFlag:
    case Stored::kDecimal:
      return takes_numbers;
    case Stored::kInteger:
      return takes_numbers || holds_epoch_counts(field, type) || type.kind == Kind::kDuration;
    case Stored::kFloat:
      return takes_numbers || holds_epoch_counts(field, type);
    case Stored::kDouble:
      if (type.kind == Kind::kFloat) return type.size == sizeof(double);
      return takes_numbers || holds_epoch_counts(field, type);
    case Stored::kText:
      return is_scalar(type);
    case Stored::kBytes:
      return type.kind == Kind::kBytes || holds_spelling(type);
    case Stored::kTime:
    case Stored::kDate:
      return holds_instants(type) || type.kind == Kind::kText;
    case Stored::kSpan:
      return type.kind == Kind::kDuration;
  }
  return false;
}

bool can_get(Stored stored, const Field& field, const ValueType& type) {
  switch (stored) {
    case Stored::kFlag:
      return type.kind == Kind::kBool;
    case Stored::kInteger:
      return holds_integers(type) || holds_epoch_counts(field, type) || type.kind == Kind::kDuration;
    case Stored::kFloat:
      return type.kind == Kind::kFloat && type.size == sizeof(float);
    case Stored::kDouble:
      return type.kind == Kind::kFloat || (holds_integers(type) && type.size <= sizeof(std::int32_t));
    case Stored::kDecimal:
      return type.kind == Kind::kDecimal || holds_integers(type);
    case Stored::kText:
      return is_scalar(type);
    case Stored::kBytes:
      return type.kind == Kind::kBytes || holds_spelling(type);
    case Stored::kTime:
      return holds_instants(type);
    case Stored::kDate:
      return type.kind == Kind::kDate;
    case Stored::kSpan:
      return type.kind == Kind::kDuration;
  }
  return false;
}

[[noreturn]] void throw_scalar_misfit(Stored stored, std::string_view stored_name, const ValueType& type) {
  if (stored == Stored::kInteger && holds_instants(type))
    throw_misfit(stored_name, type, "say what it counts with epoch_unit, in the struct's describe");
  constexpr std::array<std::string_view, 10> kFitting{"a bool",
                                                      "an integer",
                                                      "a float",
                                                      "a double",
                                                      "a millrace::Decimal",
                                                      "a std::string",
                                                      "millrace::Bytes",
                                                      "a millrace::Timestamp",
                                                      "a std::chrono::sys_days",
                                                      "a std::chrono::duration"};
  throw_misfit(stored_name, type, fmt::format("make that {}", kFitting.at(static_cast<std::size_t>(stored))));
}

Wide within_stored_range(Wide number, Wide least, Wide most) {
  if (number < least || number > most)
    throw BadValue(fmt::format("{} is outside the range of the schema's type, {} to {}", number, least, most));
  return number;
}

}  // namespace

void throw_misfit(std::string_view stored_name, const ValueType& type, std::string_view advice) {
  throw BadValue(fmt::format("its type, {}, does not fit the struct's field, which is {}{}{}", stored_name,
                             name_of_kind(type), advice.empty() ? "" : "; ", advice));
}

void throw_not_in_schema(const Field& field) {
  throw BadValue("the schema has no such field; make it a std::optional, or give it or_default()", field.name);
}

void throw_would_be_lost(const Field& field) {
  throw BadValue("the schema has no such field, so its values would be lost", field.name);
}

std::vector<const Field*> match_fields(const ValueType& row, const std::vector<std::string>& names) {
  std::vector<const Field*> fields(names.size());
  for (const Field& field : row.fields) {
    int found = -1;
    try {
      found = find_name(field, names);
    } catch (const std::runtime_error&) {
      throw BadValue("the schema has two fields that are named like it; give it the exact name of one", field.name);
    }
    if (found < 0) continue;
    const auto index = static_cast<std::size_t>(found);
    if (fields[index] == nullptr || field.name == names[index]) fields[index] = &field;
  }
  return fields;
}

std::string uuid_text(std::string_view bytes) {
  std::string text = absl::BytesToHexString(bytes);
  for (const std::size_t hyphen : {8U, 13U, 18U, 23U}) text.insert(hyphen, 1, '-');
  return text;
}

ScalarSetter::ScalarSetter(Stored stored, std::string_view stored_name, const Field& field, const ValueType& type,
                           const Conventions& conventions)
    : stored_(stored), field_(&field), type_(&type), conventions_(conventions) {
  if (!can_set(stored, field, type)) throw_scalar_misfit(stored, stored_name, type);
}

void ScalarSetter::set_numeral(std::string_view numeral, void* value) const {
  read_scalar(numeral, {{DecimalMark::kPoint}}, *field_, *type_, value);
}

void ScalarSetter::set_flag(bool flag, void* value) const {
  if (holds_numbers(*type_)) {
    set_number(*type_, value, Wide{flag});
  } else {
    as<std::string>(value) = flag ? "true" : "false";
  }
}

void ScalarSetter::set_integer(Wide number, void* value) const {
  if (holds_numbers(*type_)) {
    set_number(*type_, value, number);
  } else if (type_->kind == Kind::kDuration) {
    set_number(detail::value_type<std::int64_t>(), value, number);
  } else if (holds_instants(*type_)) {
    set_nanoseconds(*type_, value, number * field_->epoch_unit.count());
  } else {
    as<std::string>(value) = fmt::to_string(number);
  }
}

void ScalarSetter::set_float(float number, void* value) const {
  // A Decimal takes the shortest numeral. By way of a double, 0.1 would be 0.10000000149011612.
  if (holds_numbers(*type_) && type_->kind != Kind::kDecimal) {
    set_number(*type_, value, double{number});
  } else {
    set_numeral(fmt::to_string(number), value);
  }
}

void ScalarSetter::set_double(double number, void* value) const {
  if (holds_numbers(*type_)) {
    set_number(*type_, value, number);
  } else {
    set_numeral(fmt::to_string(number), value);
  }
}

void ScalarSetter::set_decimal(Wide units, int places, void* value) const {
  Decimal number;
  try {
    number = Decimal::from_units(units, places);
  } catch (const std::overflow_error& error) {
    throw BadValue(error.what());
  }
  if (type_->kind == Kind::kDecimal) {
    as<Decimal>(value) = number;
  } else {
    set_numeral(number.to_string(holds_spelling(*type_) ? places : 0), value);
  }
}

void ScalarSetter::set_text(std::string_view text, void* value) const {
  if (type_->kind == Kind::kBytes) {
    as<std::string>(value) = text;
    return;
  }
  require_utf8(text);
  read_scalar(text, conventions_, *field_, *type_, value);
}

void ScalarSetter::set_time(Wide nanoseconds, void* value, bool has_zone) const {
  if (type_->kind != Kind::kText) {
    set_nanoseconds(*type_, value, nanoseconds);
    return;
  }
  // Nanoseconds in 64 bits span only 584 years, so they are used only for a time that has some.
  using std::chrono::sys_time;
  const ValueType& as_time = stored_ == Stored::kDate  ? detail::value_type<std::chrono::sys_days>()
                             : nanoseconds % 1000 == 0 ? detail::value_type<sys_time<std::chrono::microseconds>>()
                                                       : detail::value_type<sys_time<std::chrono::nanoseconds>>();
  std::int64_t ticks = 0;
  set_nanoseconds(as_time, &ticks, nanoseconds);
  auto& text = as<std::string>(value);
  text.clear();
  write_time(as_time, &ticks, text);
  if (!has_zone && text.ends_with('Z')) text.pop_back();
}

ScalarGetter::ScalarGetter(Stored stored, std::string_view stored_name, const Field& field, const ValueType& type)
    : stored_(stored), field_(&field), type_(&type) {
  if (!can_get(stored, field, type)) throw_scalar_misfit(stored, stored_name, type);
}

Wide ScalarGetter::integer(const void* value, Wide least, Wide most) const {
  if (holds_instants(*type_)) return ticks(value, field_->epoch_unit.count(), least, most);
  const Wide number = type_->kind == Kind::kDuration ? as<std::int64_t>(value) : get_integer(*type_, value);
  return within_stored_range(number, least, most);
}

double ScalarGetter::floating(const void* value) const {
  return type_->kind == Kind::kFloat ? get_float(*type_, value) : static_cast<double>(get_integer(*type_, value));
}

Decimal ScalarGetter::decimal(const void* value) const {
  return type_->kind == Kind::kDecimal ? as<Decimal>(value) : Decimal::from_units(get_integer(*type_, value), 0);
}

std::string_view ScalarGetter::text(const void* value, std::string& scratch) const {
  if (type_->kind == Kind::kText || type_->kind == Kind::kBytes) {
    if (stored_ == Stored::kText) require_utf8(as<std::string>(value));
    return as<std::string>(value);
  }
  write_scalar(*field_, *type_, value, scratch);
  return scratch;
}

Wide ScalarGetter::ticks(const void* value, std::int64_t tick, Wide least, Wide most) const {
  if (tick == type_->tick.count()) return within_stored_range(as<std::int64_t>(value), least, most);
  const Wide nanoseconds = get_nanoseconds(*type_, value);
  const Wide count = (nanoseconds - (nanoseconds < 0 ? tick - 1 : 0)) / tick;
  if (type_->kind == Kind::kDuration && count * tick != nanoseconds) {
    throw BadValue(
        fmt::format("{} seconds is not a whole number of the schema's unit", Decimal::from_units(nanoseconds, 9)));
  }
  return within_stored_range(count, least, most);
}

}  // namespace millrace::formats
