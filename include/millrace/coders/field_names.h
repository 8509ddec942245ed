#pragma once

#include <boost/pfr/core.hpp>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "millrace/coders/fields.h"

// A plain struct's field names come from how the compiler spells the fields' addresses. Boost.PFR does the same, but
// only from release 1.84 on, and not for a struct that is local to a function. The spellings are parsed at run time,
// which keeps the compiler's share small.
namespace millrace::detail {

/// Room for a `T` that is never constructed, so that the fields of any struct have constant addresses.
template <class T>
union Unconstructed {
  constexpr Unconstructed() : nothing() {}
  constexpr ~Unconstructed() {}  // NOLINT(modernize-use-equals-default): that would be deleted for most `T`.

  char nothing;
  T value;
};

template <class T>
inline constexpr Unconstructed<T> kUnconstructed{};

/// Not every compiler takes a bare pointer to a field as a template argument.
template <class Field>
struct FieldAddress {
  const Field* address;
};

template <class T, std::size_t Index>
constexpr auto field_address() {
  const auto& field = std::get<Index>(boost::pfr::structure_tie(kUnconstructed<T>.value));
  return FieldAddress<std::remove_cvref_t<decltype(field)>>{std::addressof(field)};
}

template <auto>
struct Constant {};

/// The last identifier in the result is the field's name.
template <auto Address>
consteval const char* spell_address() {
  return __PRETTY_FUNCTION__;
}

std::vector<std::string> names_in_addresses(std::initializer_list<std::string_view> spellings);

/// Splits the arguments of `MILLRACE_FIELDS`.
std::vector<std::string> names_in_list(std::string_view list);

/// Returns no names if the addresses are not constants, as where a struct binds to its fields through a `get` of its
/// own.
template <class T, std::size_t... Is>
std::vector<std::string> plain_field_names(std::index_sequence<Is...>) {
  if constexpr ((requires { typename Constant<field_address<T, Is>()>; } && ...)) {
    return names_in_addresses({spell_address<field_address<T, Is>()>()...});
  } else {
    return {};
  }
}

/// The names of a record's `Count` fields, without trailing underscores. A tuple has none.
template <class T, std::size_t Count>
std::vector<std::string> field_names() {
  if constexpr (ListsFields<T>) return names_in_list(FieldAccess::names<T>());
  else if constexpr (std::is_aggregate_v<T>) return plain_field_names<T>(std::make_index_sequence<Count>{});
  else return {};
}

}  // namespace millrace::detail
