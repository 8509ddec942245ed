#include "millrace/formats/row_filter.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>
#include <set>
#include <stdexcept>

#include "connectors/formats/fields.h"

namespace millrace::detail {

std::size_t index_of_field(const ValueType& row, std::ptrdiff_t offset) {
  for (std::size_t index = 0; index < row.fields.size(); ++index) {
    if (std::cmp_equal(row.fields[index].offset, offset)) return index;
  }
  throw std::invalid_argument("where names a member that MILLRACE_FIELDS does not list");
}

std::string describe_comparison(const Field& field, std::string_view sign, const ValueType& type, const void* bound) {
  using namespace formats;
  std::string text;
  if (type.kind == Kind::kText || type.kind == Kind::kBytes) {
    text = fmt::format("{:?}", as<std::string>(bound));
  } else if (type.kind == Kind::kDecimal) {
    text = as<Decimal>(bound).to_string();
  } else if (type.kind == Kind::kFloat) {
    text = fmt::to_string(get_float(type, bound));
  } else if (type.tick.count() > 0) {
    text = Decimal::from_units(get_nanoseconds(type, bound), 9).to_string() + " s";
  } else {
    text = fmt::to_string(get_integer(type, bound));
  }
  return fmt::format("{} {} {}", field.name, sign, text);
}

std::string RowFilter::identity() const {
  std::set<std::string> all;
  for (const FieldCondition& condition : conditions)
    all.insert(condition.comparisons.begin(), condition.comparisons.end());
  return fmt::to_string(fmt::join(all, " and "));
}

std::size_t RowFilter::keep_matches(const RowSlots& slots, std::size_t count) {
  if (conditions.empty()) return count;
  matches.resize(count);
  std::iota(matches.begin(), matches.end(), 0U);
  std::span<std::uint32_t> left(matches);
  for (const FieldCondition& condition : conditions) left = left.first(condition.narrow(slots.first, left));
  if (left.size() == count) return count;
  move_to_front(slots.first, left);
  for (std::size_t index = 0; index < left.size(); ++index) slots.marks[index] = slots.marks[left[index]];
  return left.size();
}

}  // namespace millrace::detail
