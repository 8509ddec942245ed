#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>

#include "millrace/coders/shape.h"

namespace millrace::detail {

/// Builds one line of readable text, cut off at a length that suits a message.
class Printer {
 public:
  static constexpr std::size_t kMaxLength = 400;

  void add(std::string_view text);
  void add_quoted(std::string_view text);  ///< Escapes control characters and bytes that are not UTF-8.
  void add_number(std::int64_t number);
  void add_number(std::uint64_t number);
  void add_number(double number);
  void add_number(float number);
  void add_duration(double count, std::intmax_t numerator, std::intmax_t denominator);
  void add_streamed(const void* value, void (*write)(std::ostream&, const void*));
  void add_formatted(fmt::format_args value);

  bool full() const { return text_.size() > kMaxLength; }
  std::string finish() &&;

 private:
  std::string text_;
};

template <class T>
concept Streamable = requires(std::ostream& out, const T& value) { operator<<(out, value); };

template <class T>
concept Printable =
    !Shaped<T, Shape::kCustom, Shape::kOpaque, Shape::kView> || fmt::is_formattable<T>::value || Streamable<T>;

template <class T>
[[gnu::cold]] void print(const T& value, Printer& out) {
  using enum Shape;
  std::string_view separator;
  [[maybe_unused]] const auto print_item = [&](const auto& item) {
    out.add(separator);
    separator = ", ";
    detail::print(item, out);
  };
  if constexpr (Shaped<T, kBool>) {
    out.add(value ? "true" : "false");
  } else if constexpr (Shaped<T, kInteger>) {
    out.add_number(static_cast<std::conditional_t<std::is_signed_v<IntegerOf<T>>, std::int64_t, std::uint64_t>>(value));
  } else if constexpr (Shaped<T, kFloat>) {
    out.add_number(value);
  } else if constexpr (Shaped<T, kText>) {
    out.add_quoted(value);
  } else if constexpr (Shaped<T, kBytes>) {
    out.add_quoted(value.text());
  } else if constexpr (Shaped<T, kTime>) {
    out.add("epoch + ");
    print_item(value.time_since_epoch());
  } else if constexpr (Shaped<T, kDuration>) {
    out.add_duration(static_cast<double>(value.count()), T::period::num, T::period::den);
  } else if constexpr (Shaped<T, kOptional>) {
    if (value) {
      print_item(*value);
    } else {
      out.add("nullopt");
    }
  } else if constexpr (Shaped<T, kVariant>) {
    std::visit(print_item, value);
  } else if constexpr (Shaped<T, kPair>) {
    out.add("(");
    print_item(first_of(value));
    print_item(second_of(value));
    out.add(")");
  } else if constexpr (Shaped<T, kSequence, kArray>) {
    out.add("[");
    for (auto it = value.begin(); it != value.end() && !out.full(); ++it) {
      print_item(static_cast<const typename T::value_type&>(*it));
    }
    out.add("]");
  } else if constexpr (Shaped<T, kRecord>) {
    out.add("{");
    for_each_field(value, print_item);
    out.add("}");
  } else if constexpr (Streamable<T>) {
    out.add_streamed(std::addressof(value),
                     [](std::ostream& stream, const void* any) { operator<<(stream, *static_cast<const T*>(any)); });
  } else if constexpr (Printable<T>) {
    out.add_formatted(fmt::make_format_args(value));
  } else {
    out.add("?");
  }
}

template <class T>
std::string printed(const T& value) {
  Printer out;
  detail::print(value, out);
  return std::move(out).finish();
}

}  // namespace millrace::detail
