#pragma once

#include <compare>

namespace millrace {

/// A key and a value: the element type that grouping and joining work on.
template <class K, class V>
struct KV {
  using Key = K;
  using Value = V;

  K key;
  V value;

  friend auto operator<=>(const KV&, const KV&) = default;
};

/// Lets `KV{key, value}` deduce its types.
template <class K, class V>
KV(K, V) -> KV<K, V>;

/// A value that carries nothing and encodes to no bytes.
struct Unit {
  friend auto operator<=>(const Unit&, const Unit&) = default;
};

}  // namespace millrace
