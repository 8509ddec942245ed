#pragma once

#include <cstdint>

#include "millrace/coders/coder_tree.h"
#include "millrace/coders/encode.h"

// Encoding as a coder tree directs, for bytes that a runner sees. The tree is the type's own, apart from length
// prefixes.
namespace millrace {

/// A value that runs to the end of its bytes is outermost, and a string then needs no length.
enum class Context : std::uint8_t { kNested, kOutermost };

template <HasCoder T>
void encode_as(const CoderTree& tree, const T& value, Encoder& out, Context context = Context::kNested);

template <HasCoder T>
T decode_as(const CoderTree& tree, Decoder& in, Context context = Context::kNested);

namespace detail {

/// Out of line, so that the rare length prefix costs each type no code.
void encode_prefixed(const CoderTree& prefix, const void* value, Encoder& out,
                     void (*encode_outermost)(const CoderTree&, const void*, Encoder&));

}  // namespace detail

template <HasCoder T>
void encode_as(const CoderTree& tree, const T& value, Encoder& out, Context context) {
  using enum detail::Shape;
  constexpr detail::Shape kShape = detail::kShape<T>;
  if (tree.kind == CoderTree::Kind::kLengthPrefix) {
    detail::encode_prefixed(tree, std::addressof(value), out, [](const CoderTree& inner, const void* any, Encoder& to) {
      millrace::encode_as(inner, *static_cast<const T*>(any), to, Context::kOutermost);
    });
  } else if constexpr (kShape == kText || kShape == kBytes) {
    std::string_view bytes;
    if constexpr (kShape == kText) bytes = value;
    else bytes = value.text();
    context == Context::kNested ? out.put_sized(bytes) : out.put_raw(bytes);
  } else if constexpr (kShape == kPair) {
    millrace::encode_as(tree.components.at(0), detail::first_of(value), out);
    millrace::encode_as(tree.components.at(1), detail::second_of(value), out, context);
  } else if constexpr (kShape == kOptional) {
    millrace::encode(value.has_value(), out);
    if (value) millrace::encode_as(tree.components.at(0), *value, out, context);
  } else if constexpr (kShape == kSequence) {
    out.put_count(value.size());
    for (const typename T::value_type& element : value) millrace::encode_as(tree.components.at(0), element, out);
  } else {
    millrace::encode(value, out);
  }
}

template <HasCoder T>
T decode_as(const CoderTree& tree, Decoder& in, Context context) {
  using enum detail::Shape;
  constexpr detail::Shape kShape = detail::kShape<T>;
  if (tree.kind == CoderTree::Kind::kLengthPrefix) {
    Decoder inner(in.get_sized());
    T value = millrace::decode_as<T>(tree.components.at(0), inner, Context::kOutermost);
    inner.expect_end();
    return value;
  }
  if constexpr (kShape == kText || kShape == kBytes) {
    return T(context == Context::kNested ? in.get_sized() : in.get_raw(in.remaining()));
  } else if constexpr (kShape == kPair) {
    return T{millrace::decode_as<detail::FirstOf<T>>(tree.components.at(0), in),
             millrace::decode_as<detail::SecondOf<T>>(tree.components.at(1), in, context)};
  } else if constexpr (kShape == kOptional) {
    if (!in.get_flag()) return T();
    return T(std::in_place, millrace::decode_as<typename T::value_type>(tree.components.at(0), in, context));
  } else if constexpr (kShape == kSequence) {
    T sequence;
    const CoderTree& element = tree.components.at(0);
    in.get_each([&] { detail::append_to(sequence, millrace::decode_as<typename T::value_type>(element, in)); });
    return sequence;
  } else {
    return millrace::decode<T>(in);
  }
}

}  // namespace millrace
