#pragma once

#include <boost/pfr/core_name.hpp>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "millrace/coders/decimal.h"
#include "millrace/coders/shape.h"

// These types describe a struct at run time, so that each format's code is compiled once.
namespace millrace {

/// A field that holds any JSON value, as its text.
struct RawJson {
  std::string text = "null";

  friend auto operator<=>(const RawJson&, const RawJson&) = default;
};

namespace detail {

struct ValueType;

struct Field {
  std::string name{};
  std::size_t offset = 0;
  const ValueType& (*type)() = nullptr;  // It is a function, since a struct may contain itself.
  std::chrono::nanoseconds epoch_unit{};
  std::optional<int> decimals{};
  bool has_default = false;
  bool keeps_nanoseconds = false;
};

struct ValueType {
  /// Text, bytes and raw JSON are laid out as a `std::string`, and a time, a date or a duration as a
  /// `std::int64_t`. The numbers come first, and all that have no parts precede `kOptional`.
  enum class Kind : std::uint8_t {
    kBool,
    kSigned,
    kUnsigned,
    kDecimal,
    kFloat,
    kText,
    kBytes,
    kRawJson,
    kTime,
    kDate,
    kDuration,
    kOptional,
    kList,
    kMap,
    kStruct
  };

  Kind kind;
  std::size_t size;
  std::chrono::nanoseconds tick{};
  const ValueType& (*element)() = nullptr;
  void (*clear)(void* container) = nullptr;

  // These are set for an optional.
  void* (*emplace)(void* optional) = nullptr;
  const void* (*value_or_null)(const void* optional) = nullptr;

  // These are set for a map, and for a list, whose keys are empty.
  void (*add)(void* container, std::string_view key, const std::function<void(void*)>& fill) = nullptr;
  void (*for_each)(const void* container,
                   const std::function<void(std::string_view key, const void*)>& visit) = nullptr;

  /// Adds a new element to a list and returns it, which is quicker than `add`. It is null if the list cannot do so.
  void* (*append)(void* list) = nullptr;

  std::vector<Field> fields{};
};

/// Splits the text of `MILLRACE_FIELDS` into names, without trailing underscores.
std::vector<std::string> split_field_names(std::string_view list);

}  // namespace detail

/// Says how one field is read and written. A `Schema` gives it, and its calls can be chained.
class FieldOptions {
 public:
  explicit FieldOptions(detail::Field& field) : field_(field) {}

  /// Gives the field's column or key this name.
  FieldOptions named(std::string name) const {
    field_.name = std::move(name);
    return *this;
  }

  /// The time is stored as a count of `unit` since the epoch, as in `epoch_unit(1s)`. Text is still read as text.
  FieldOptions epoch_unit(std::chrono::nanoseconds unit) const {
    field_.epoch_unit = unit;
    return *this;
  }

  /// Where the field is missing or null, it keeps the value that the struct starts it with.
  FieldOptions or_default() const {
    field_.has_default = true;
    return *this;
  }

  /// The number is written with exactly this many places. A floating-point one is rounded to them, in text. A `Decimal`
  /// that has more is refused, and they are the scale of its Parquet column.
  FieldOptions decimals(int count) const {
    field_.decimals = count;
    return *this;
  }

  /// A time is written to Parquet in nanoseconds, which Spark cannot read, instead of microseconds.
  FieldOptions keep_nanoseconds() const {
    field_.keeps_nanoseconds = true;
    return *this;
  }

 private:
  detail::Field& field_;
};

/// What a struct's `static void describe(millrace::Schema<T>& schema)` is given, if it has one:
///
///     schema[&Log::time].named("@timestamp").epoch_unit(1ms);
template <class T>
class Schema {
 public:
  Schema(const T& sample, std::vector<detail::Field>& fields) : sample_(sample), fields_(fields) {}

  template <class Member>
  FieldOptions operator[](Member T::* member) const {
    for (detail::Field& field : fields_) {
      if (reinterpret_cast<const char*>(&sample_) + field.offset == reinterpret_cast<const char*>(&(sample_.*member)))
        return FieldOptions(field);
    }
    throw std::invalid_argument("describe names a member that MILLRACE_FIELDS does not list");
  }

 private:
  const T& sample_;
  std::vector<detail::Field>& fields_;
};

namespace detail {

template <class T>
const ValueType& value_type();

template <class T>
concept RowType = Shaped<T, Shape::kRecord, Shape::kPair> &&
                  (ListsFields<T> || (std::is_aggregate_v<T> && std::is_default_constructible_v<T>));

template <class T>
[[gnu::cold]] std::vector<Field> describe_fields() {
  std::vector<std::string> names;
  if constexpr (ListsFields<T>) names = split_field_names(FieldAccess::names<T>());
  else
    for (const std::string_view name : boost::pfr::names_as_array<T>()) names.emplace_back(name);

  const T sample = FieldAccess::make_default<T>();
  std::vector<Field> fields;
  for_each_field(sample, [&]<class Member>(const Member& member) {
    const auto offset = reinterpret_cast<const char*>(&member) - reinterpret_cast<const char*>(&sample);
    fields.push_back({names[fields.size()], static_cast<std::size_t>(offset), value_type<Member>});
  });
  if constexpr (requires { &T::describe; }) {
    Schema<T> schema(sample, fields);
    T::describe(schema);
  }
  return fields;
}

template <class T, class Element>
constexpr void* (*appender())(void* list) {
  if constexpr (requires(T& list, Element made) {
                  { list.emplace_back(std::move(made)) } -> std::same_as<Element&>;
                }) {
    return
        [](void* list) -> void* { return &static_cast<T*>(list)->emplace_back(FieldAccess::make_default<Element>()); };
  } else {
    return nullptr;
  }
}

template <class T>
ValueType describe_container() {
  constexpr bool kIsMap = requires { typename T::mapped_type; };
  using Element = typename decltype([] {
    if constexpr (kIsMap) return std::type_identity<typename T::mapped_type>{};
    else return std::type_identity<typename T::value_type>{};
  }())::type;
  if constexpr (kIsMap)
    static_assert(std::is_same_v<typename T::key_type, std::string>, "A map in a row must have keys of std::string.");
  return {.kind = kIsMap ? ValueType::Kind::kMap : ValueType::Kind::kList,
          .size = sizeof(T),
          .element = value_type<Element>,
          .clear = [](void* container) { static_cast<T*>(container)->clear(); },
          .add =
              [](void* any, std::string_view key, const std::function<void(void*)>& fill) {
                T& container = *static_cast<T*>(any);
                auto element = FieldAccess::make_default<Element>();
                fill(&element);
                if constexpr (kIsMap) container.insert_or_assign(std::string(key), std::move(element));
                else container.insert(container.end(), std::move(element));
              },
          .for_each =
              [](const void* container, const std::function<void(std::string_view, const void*)>& visit) {
                for (const typename T::value_type& item : *static_cast<const T*>(container)) {
                  if constexpr (kIsMap) visit(item.first, &item.second);
                  else visit({}, &item);
                }
              },
          .append = appender<T, Element>()};
}

template <class T>
ValueType describe_type() {
  using enum ValueType::Kind;
  if constexpr (std::is_same_v<T, bool>) return {kBool, 1};
  else if constexpr (std::is_integral_v<T>) return {std::is_signed_v<T> ? kSigned : kUnsigned, sizeof(T)};
  else if constexpr (Shaped<T, Shape::kFloat>) return {kFloat, sizeof(T)};
  else if constexpr (std::is_same_v<T, Decimal>) return {kDecimal, sizeof(T)};
  else if constexpr (std::is_same_v<T, std::string>) return {kText, sizeof(T)};
  else if constexpr (std::is_same_v<T, Bytes>) return {kBytes, sizeof(T)};
  else if constexpr (std::is_same_v<T, RawJson>) return {kRawJson, sizeof(T)};
  else if constexpr (Shaped<T, Shape::kTime>) {
    static_assert(
        std::is_same_v<typename T::clock, std::chrono::system_clock> && std::is_same_v<typename T::rep, std::int64_t>,
        "A time in a row must be a std::chrono::sys_time with a count of 64 bits, such as millrace::Timestamp.");
    return {std::is_same_v<T, std::chrono::sys_days> ? kDate : kTime, sizeof(T), typename T::duration(1)};
  } else if constexpr (Shaped<T, Shape::kDuration>) {
    static_assert(std::is_same_v<typename T::rep, std::int64_t> && std::is_convertible_v<T, std::chrono::nanoseconds>,
                  "A duration in a row must have a count of 64 bits, such as std::chrono::milliseconds.");
    return {kDuration, sizeof(T), T(1)};
  } else if constexpr (Shaped<T, Shape::kOptional>) {
    return {.kind = kOptional,
            .size = sizeof(T),
            .element = value_type<typename T::value_type>,
            .clear = [](void* optional) { static_cast<T*>(optional)->reset(); },
            .emplace = [](void* optional) -> void* {
              return &static_cast<T*>(optional)->emplace(FieldAccess::make_default<typename T::value_type>());
            },
            .value_or_null = [](const void* any) -> const void* {
              const T& optional = *static_cast<const T*>(any);
              return optional ? &*optional : nullptr;
            }};
  } else if constexpr (LibraryContainer<T>) return describe_container<T>();
  else if constexpr (RowType<T>) return {.kind = kStruct, .size = sizeof(T), .fields = describe_fields<T>()};
  else
    static_assert(kNever<T>,
                  "A row's fields may be numbers, Decimal, bool, std::string, Bytes, RawJson, times, durations, "
                  "std::chrono::sys_days, and optionals, lists, maps and plain structs of those.");
}

template <class T>
const ValueType& value_type() {
  static const ValueType type = describe_type<T>();
  return type;
}

template <class T>
const ValueType& row_type() {
  static_assert(RowType<T>, "A row must be a plain struct, or a class with MILLRACE_FIELDS.");
  return value_type<T>();
}

}  // namespace detail
}  // namespace millrace
