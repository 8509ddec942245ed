#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "millrace/coders/encode.h"
#include "millrace/coders/field_names.h"

namespace millrace {

/// A coder as a run-time value. It describes a C++ type, or a coder that a runner has sent.
struct CoderTree {
  /// Says which of Beam's standard coders a node is, or that it is one of Millrace's own.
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

/// What the compiler works out about one type. Its `CoderTree` is put together from these at run time, so that a type
/// is described once however many others contain it.
struct TypeOutline {
  CoderTree::Kind kind = CoderTree::Kind::kMillrace;
  std::string (*label)() = nullptr;  ///< If this is null, the label is `fixed_label`.
  std::string_view fixed_label{};
  std::span<const TypeOutline& (*const)()> parts{};  ///< They are functions, since a type may contain itself.
  bool is_map = false;
  void (*skip)(Decoder& in) = nullptr;
  std::vector<std::string> (*field_defaults)() = nullptr;
  std::vector<std::string> (*field_names)() = nullptr;
};

CoderTree tree_of(const TypeOutline& outline);

template <class T>
[[gnu::cold]] std::vector<std::string> encoded_field_defaults() {
  std::vector<std::string> fields;
  for_each_field(FieldAccess::make_default<T>(), [&fields](const auto& field) {
    Encoder out;
    millrace::encode(field, out);
    fields.emplace_back(out.bytes());
  });
  return fields;
}

template <class T>
[[gnu::cold]] void skip_encoded(Decoder& in) {
  millrace::decode<T>(in);
}

template <class T>
const TypeOutline& outline_of();

template <class List>
inline constexpr std::array<const TypeOutline& (*)(), 0> kOutlinesOf{};

template <class... Parts>
inline constexpr std::array<const TypeOutline& (*)(), sizeof...(Parts)> kOutlinesOf<TypeList<Parts...>>{
    outline_of<Parts>...};

template <class T>
consteval TypeOutline make_outline() {
  using enum Shape;
  using Kind = CoderTree::Kind;
  TypeOutline outline{.parts = kOutlinesOf<PartsOf<T>>, .skip = skip_encoded<T>};
  if constexpr (Shaped<T, kBool>) {
    outline.kind = Kind::kBool;
  } else if constexpr (Shaped<T, kText>) {
    outline.kind = Kind::kStringUtf8;
  } else if constexpr (Shaped<T, kBytes>) {
    outline.kind = Kind::kBytes;
  } else if constexpr (Shaped<T, kOptional>) {
    outline.kind = Kind::kNullable;
  } else if constexpr (Shaped<T, kPair>) {
    outline.kind = Kind::kKv;
  } else if constexpr (Shaped<T, kSequence>) {
    outline.kind = Kind::kIterable;
    outline.is_map = requires { typename T::mapped_type; };
  } else if constexpr (std::is_same_v<T, double>) {
    outline.kind = Kind::kDouble;
  } else if constexpr (Shaped<T, kFloat>) {
    outline.fixed_label = "float";
  } else if constexpr (Shaped<T, kInteger>) {
    outline.kind = Kind::kVarint;
    outline.label = [] { return integer_label(std::is_signed_v<IntegerOf<T>>, sizeof(T)); };
  } else if constexpr (Shaped<T, kTime, kDuration>) {
    outline.label = [] { return period_label(Shaped<T, kTime> ? "time" : "duration", T::period::num, T::period::den); };
  } else if constexpr (Shaped<T, kVariant>) {
    outline.fixed_label = "variant";
  } else if constexpr (Shaped<T, kArray>) {
    outline.label = [] { return "array" + std::to_string(std::tuple_size_v<T>); };
  } else if constexpr (Shaped<T, kRecord>) {
    outline.fixed_label = "struct";
    outline.field_names = field_names<T, PartsOf<T>::kSize>;
    if constexpr (ListsFields<T> || std::is_default_constructible_v<T>)
      outline.field_defaults = encoded_field_defaults<T>;
  } else {
    outline.label = [] { return std::string("custom:").append(Coder<T>::name); };
  }
  return outline;
}

template <class T>
const TypeOutline& outline_of() {
  static constexpr TypeOutline kOutline = make_outline<T>();
  return kOutline;
}

}  // namespace detail

/// Describes the coder of `T`.
template <HasCoder T>
CoderTree coder_tree() {
  return detail::tree_of(detail::outline_of<T>());
}

}  // namespace millrace
