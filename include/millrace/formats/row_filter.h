#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "millrace/formats/read_rows.h"
#include "millrace/formats/value_range.h"

// These types hold the `where`s of a read for code that does not know the type of its rows.
namespace millrace::detail {

struct FieldCondition {
  std::size_t field = 0;  ///< Its index among the row's fields.

  /// Such as `day >= 3`. Checkpoints hold them, so their wording never changes.
  std::vector<std::string> comparisons{};

  /// Whether a value within these bounds could match. Each points to the field's type, without its optional.
  std::function<bool(const void* least, const void* most)> may_hold_between{};

  /// Keeps those of the chosen rows that match, at the front, and returns their count.
  std::function<std::size_t(const void* rows, std::span<std::uint32_t> chosen)> narrow{};
};

/// A row matches if all the conditions hold.
struct RowFilter {
  /// Tells this filter from any other, whatever the order of their conditions.
  std::string identity() const;

  /// Moves the matches among the first `count` rows to the front, with their marks, and returns their count.
  std::size_t keep_matches(const RowSlots& slots, std::size_t count);

  std::vector<FieldCondition> conditions{};
  void (*move_to_front)(void* rows, std::span<const std::uint32_t> chosen) = nullptr;
  std::vector<std::uint32_t> matches{};  ///< It is kept only for its memory.
};

/// Throws `std::invalid_argument` if no field lies there.
std::size_t index_of_field(const ValueType& row, std::ptrdiff_t offset);

std::string describe_comparison(const Field& field, std::string_view sign, const ValueType& type, const void* bound);

template <class Member>
struct PresentValue {
  using Type = Member;
};

template <class Value>
struct PresentValue<std::optional<Value>> {
  using Type = Value;
};

template <class Value, class Bound>
concept ComparableField = !kIsInstanceOf<Value, std::optional> && !LibraryContainer<Value> &&
                          requires(const Value& value, const Bound& bound) { value < bound && bound < value; };

template <class Bound>
std::vector<std::string> describe_range(const Field& field, const ValueRange<Bound>& range) {
  std::vector<std::string> comparisons;
  const auto add = [&](const std::optional<Bound>& bound, std::string_view sign) {
    if (!bound) return;
    if (is_nan(*bound)) throw std::invalid_argument("where cannot compare a field with NaN");
    comparisons.push_back(describe_comparison(field, sign, value_type<Bound>(), &*bound));
  };
  add(range.lower, range.includes_bounds ? ">=" : ">");
  add(range.upper, range.includes_bounds ? "<=" : "<");
  return comparisons;
}

/// Neither a null nor a NaN is in any range.
template <class Bound, class Member>
bool is_in_range(const Member& member, const ValueRange<Bound>& range) {
  if constexpr (kIsInstanceOf<Member, std::optional>) return member && is_in_range(*member, range);
  else return !is_nan(member) && overlaps(range, member, member);
}

template <class T, class Member, class Bound>
void add_condition(RowFilter& filter, Member T::* member, const ValueRange<Bound>& range) {
  using Value = PresentValue<Member>::Type;
  const T sample = FieldAccess::make_default<T>();
  const std::size_t field = index_of_field(
      row_type<T>(), reinterpret_cast<const char*>(&(sample.*member)) - reinterpret_cast<const char*>(&sample));

  const auto may_hold_between = [range](const void* any_least, const void* any_most) {
    const auto& least = *static_cast<const Value*>(any_least);
    const auto& most = *static_cast<const Value*>(any_most);
    // Bounds that make no sense rule nothing out.
    return is_nan(least) || is_nan(most) || precedes(most, least) || overlaps(range, least, most);
  };
  const auto narrow = [member, range](const void* rows, std::span<std::uint32_t> chosen) {
    std::size_t count = 0;
    for (const std::uint32_t row : chosen) {
      chosen[count] = row;
      count += static_cast<std::size_t>(is_in_range(static_cast<const T*>(rows)[row].*member, range));
    }
    return count;
  };
  filter.conditions.push_back({field, describe_range(row_type<T>().fields[field], range), may_hold_between, narrow});

  // The rows that are dropped stay behind the others, with their strings' buffers.
  filter.move_to_front = [](void* any, std::span<const std::uint32_t> chosen) {
    T* const rows = static_cast<T*>(any);
    for (std::size_t index = 0; index < chosen.size(); ++index) {
      if (chosen[index] != index) std::swap(rows[index], rows[chosen[index]]);
    }
  };
}

}  // namespace millrace::detail
