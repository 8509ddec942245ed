#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "millrace/coders/encode.h"
#include "millrace/coders/field_names.h"

namespace millrace {

/// A coder as a run-time value. It describes a C++ type, or a coder that a runner has sent.
struct CoderTree {
  enum class Kind : std::uint8_t {
    kBytes,
    kStringUtf8,
    kVarint,
    kBool,
    kDouble,
    kKv,
    kIterable,
    kNullable,
    kLengthPrefix,
    kGlobalWindow,
    kIntervalWindow,
    kWindowedValue,
    kTimer,
    kMillrace,  ///< An encoding that Beam has no name for.
  };

  Kind kind = Kind::kMillrace;
  std::string label{};  ///< Says what the kind leaves open, such as an integer's width.
  std::vector<CoderTree> components{};

  // These are set only on the tree of a C++ type. They serve to read what an earlier form of the type wrote.
  void (*skip)(Decoder& in) = nullptr;

  /// Returns the fields' encoded defaults. It is null unless the type is a struct that has defaults.
  std::vector<std::string> (*field_defaults)() = nullptr;
  std::vector<std::string> (*field_names)() = nullptr;
  std::uint32_t levels_up = 0;  ///< Where a type contains itself, this says how far above this node it is described.
  bool is_map_entry = false;    ///< The node is a pair whose first half must stay unique.

  /// Throws `DecodeError` if no kind has this URN.
  static Kind kind_of_urn(std::string_view urn);

  /// The structure in words, such as `kv<string,struct<i64,double>>`. Types with one fingerprint read each other's
  /// bytes, whatever they are called and whichever compiler built them.
  std::string fingerprint() const;
};

namespace detail {

std::string integer_label(bool is_signed, std::size_t bytes);
std::string period_label(std::string_view kind, std::intmax_t numerator, std::intmax_t denominator);

template <class T>
std::vector<std::string> encoded_field_defaults() {
  std::vector<std::string> fields;
  for_each_field(FieldAccess::make_default<T>(), [&fields](const auto& field) {
    Encoder out;
    millrace::encode(field, out);
    fields.emplace_back(out.bytes());
  });
  return fields;
}

template <class T, class... Enclosing>
CoderTree describe() {
  using enum Shape;
  using Kind = CoderTree::Kind;
  CoderTree tree;
  if constexpr ((std::is_same_v<T, Enclosing> || ...)) {
    tree.label = "recursive";
    for (const bool is_it : {std::is_same_v<T, Enclosing>...}) {
      ++tree.levels_up;
      if (is_it) break;
    }
  } else {
    if constexpr (Shaped<T, kBool>) tree.kind = Kind::kBool;
    else if constexpr (Shaped<T, kText>) tree.kind = Kind::kStringUtf8;
    else if constexpr (Shaped<T, kBytes>) tree.kind = Kind::kBytes;
    else if constexpr (Shaped<T, kOptional>) tree.kind = Kind::kNullable;
    else if constexpr (Shaped<T, kPair>) tree.kind = Kind::kKv;
    else if constexpr (Shaped<T, kSequence>) tree.kind = Kind::kIterable;
    else if constexpr (std::is_same_v<T, double>) tree.kind = Kind::kDouble;
    else if constexpr (Shaped<T, kFloat>) tree.label = "float";
    else if constexpr (Shaped<T, kInteger>)
      tree = {Kind::kVarint, integer_label(std::is_signed_v<IntegerOf<T>>, sizeof(T))};
    else if constexpr (Shaped<T, kTime>) tree.label = period_label("time", T::period::num, T::period::den);
    else if constexpr (Shaped<T, kDuration>) tree.label = period_label("duration", T::period::num, T::period::den);
    else if constexpr (Shaped<T, kVariant>) tree.label = "variant";
    else if constexpr (Shaped<T, kArray>) tree.label = "array" + std::to_string(std::tuple_size_v<T>);
    else if constexpr (Shaped<T, kRecord>) tree.label = "struct";
    else tree.label = std::string("custom:").append(Coder<T>::name);
    [&tree]<class... Parts>(TypeList<Parts...>) {
      (tree.components.push_back(describe<Parts, T, Enclosing...>()), ...);
    }(PartsOf<T>{});
    tree.skip = [](Decoder& in) { millrace::decode<T>(in); };
    if constexpr (Shaped<T, kRecord>) tree.field_names = field_names<T, PartsOf<T>::kSize>;
    if constexpr (Shaped<T, kSequence> && requires { typename T::mapped_type; })
      tree.components.front().is_map_entry = true;
    if constexpr (Shaped<T, kRecord> && (ListsFields<T> || std::is_default_constructible_v<T>)) {
      tree.field_defaults = encoded_field_defaults<T>;
    }
  }
  return tree;
}

}  // namespace detail

template <HasCoder T>
CoderTree coder_tree() {
  return detail::describe<T>();
}

}  // namespace millrace
