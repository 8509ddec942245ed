#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "millrace/coders/byte_stream.h"
#include "millrace/coders/shape.h"

namespace millrace {

/// Appends `value` in Beam's nested form, which delimits itself.
template <HasCoder T>
void encode(const T& value, Encoder& out);

/// Reads one value in Beam's nested form.
template <HasCoder T>
T decode(Decoder& in);

namespace detail {

/// Beam flips a timestamp's sign bit, so that encodings sort as times do.
inline constexpr std::uint64_t kSignBit = std::uint64_t{1} << 63U;

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

/// Sign-extends, so that a value is encoded and hashed alike in every width.
template <class T>
constexpr std::uint64_t widen(T value) {
  return static_cast<std::uint64_t>(static_cast<IntegerOf<T>>(value));
}

template <class T>
T narrow(std::uint64_t bits) {
  const auto value = static_cast<IntegerOf<T>>(bits);
  if (widen(value) != bits) Decoder::fail("an integer is out of its type's range");
  return static_cast<T>(value);
}

template <class Sequence, class Element>
void append_to(Sequence& sequence, Element&& element) {
  if constexpr (requires { sequence.push_back(std::forward<Element>(element)); }) {
    sequence.push_back(std::forward<Element>(element));
  } else {
    sequence.insert(sequence.end(), std::forward<Element>(element));
  }
}

template <class Variant, std::size_t Index = 0>
Variant decode_alternative(std::uint64_t index, Decoder& in) {
  if constexpr (Index == std::variant_size_v<Variant>) {
    Decoder::fail("a variant's index is out of range");
  } else {
    if (index != Index) return decode_alternative<Variant, Index + 1>(index, in);
    return Variant(std::in_place_index<Index>, millrace::decode<std::variant_alternative_t<Index, Variant>>(in));
  }
}

// Braces make the fields decode from left to right.
template <class T, class... Fields>
T decode_fields(Decoder& in, TypeList<Fields...>) {
  if constexpr (ListsFields<T>) {
    return std::apply(FieldAccess::make<T, Fields...>, std::tuple<Fields...>{millrace::decode<Fields>(in)...});
  } else {
    return T{millrace::decode<Fields>(in)...};
  }
}

template <class Array>
Array decode_array(Decoder& in) {
  using Element = typename Array::value_type;
  if constexpr (std::is_default_constructible_v<Element> && std::is_move_assignable_v<Element>) {
    Array array{};
    for (Element& element : array) element = millrace::decode<Element>(in);
    return array;
  } else {
    const auto decode_element = [&in](std::size_t /*index*/) { return millrace::decode<Element>(in); };
    return [&]<std::size_t... Is>(std::index_sequence<Is...>) {
      return Array{decode_element(Is)...};
    }(std::make_index_sequence<std::tuple_size_v<Array>>{});
  }
}

}  // namespace detail

template <HasCoder T>
void encode(const T& value, Encoder& out) {
  using enum detail::Shape;
  constexpr detail::Shape kShape = detail::kShape<T>;
  const auto encode_part = [&out](const auto& part) { millrace::encode(part, out); };
  if constexpr (kShape == kCustom) {
    Coder<T>::encode(value, out);
  } else if constexpr (kShape == kBool) {
    out.put_byte(value ? 1 : 0);
  } else if constexpr (kShape == kInteger) {
    out.put_varint(detail::widen(value));
  } else if constexpr (kShape == kFloat) {
    out.put_big_endian(std::bit_cast<detail::BitsOf<T>>(value), sizeof(T));
  } else if constexpr (kShape == kText) {
    out.put_sized(value);
  } else if constexpr (kShape == kBytes) {
    out.put_sized(value.text());
  } else if constexpr (kShape == kTime) {
    if constexpr (std::is_integral_v<typename T::rep>) {
      out.put_big_endian(detail::widen(value.time_since_epoch().count()) ^ detail::kSignBit, 8);
    } else {
      encode_part(value.time_since_epoch());
    }
  } else if constexpr (kShape == kDuration) {
    encode_part(value.count());
  } else if constexpr (kShape == kOptional) {
    encode_part(value.has_value());
    if (value) encode_part(*value);
  } else if constexpr (kShape == kVariant) {
    out.put_varint(value.index());
    std::visit(encode_part, value);
  } else if constexpr (kShape == kPair) {
    encode_part(detail::first_of(value));
    encode_part(detail::second_of(value));
  } else if constexpr (kShape == kSequence || kShape == kArray) {
    if constexpr (kShape == kSequence) out.put_count(value.size());
    for (const typename T::value_type& element : value) encode_part(element);
  } else {
    detail::for_each_field(value, encode_part);
  }
}

template <HasCoder T>
T decode(Decoder& in) {
  using enum detail::Shape;
  constexpr detail::Shape kShape = detail::kShape<T>;
  if constexpr (kShape == kCustom) {
    return Coder<T>::decode(in);
  } else if constexpr (kShape == kBool) {
    return in.get_flag();
  } else if constexpr (kShape == kInteger) {
    return detail::narrow<T>(in.get_varint());
  } else if constexpr (kShape == kFloat) {
    return std::bit_cast<T>(static_cast<detail::BitsOf<T>>(in.get_big_endian(sizeof(T))));
  } else if constexpr (kShape == kText || kShape == kBytes) {
    return T(in.get_sized());
  } else if constexpr (kShape == kTime) {
    if constexpr (std::is_integral_v<typename T::rep>) {
      return T(typename T::duration(detail::narrow<typename T::rep>(in.get_big_endian(8) ^ detail::kSignBit)));
    } else {
      return T(millrace::decode<typename T::duration>(in));
    }
  } else if constexpr (kShape == kDuration) {
    return T(millrace::decode<typename T::rep>(in));
  } else if constexpr (kShape == kOptional) {
    if (!in.get_flag()) return T();
    return T(std::in_place, millrace::decode<typename T::value_type>(in));
  } else if constexpr (kShape == kVariant) {
    return detail::decode_alternative<T>(in.get_varint(), in);
  } else if constexpr (kShape == kSequence) {
    T sequence;
    in.get_each([&] { detail::append_to(sequence, millrace::decode<typename T::value_type>(in)); });
    return sequence;
  } else if constexpr (kShape == kArray) {
    return detail::decode_array<T>(in);
  } else {
    return detail::decode_fields<T>(in, detail::PartsOf<T>{});
  }
}

}  // namespace millrace
