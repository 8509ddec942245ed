#pragma once

#include <chrono>
#include <cstddef>
#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "millrace/transforms/async_map.h"

namespace millrace {
namespace detail {

/// Answers by the encodings of their keys. The one that was used least recently is the first to go.
class LookupCache : public stage::AnswerCache {
 public:
  LookupCache(std::size_t most_keys, Duration keep_for) : most_keys_(most_keys), keep_for_(keep_for) {}

  std::shared_ptr<void> find(const void* element) final;
  void add(const void* element, std::shared_ptr<void> value) final;

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<void> value;
    std::chrono::steady_clock::time_point answered_at;
  };

  virtual void encode_key(const void* element, Encoder& out) const = 0;
  std::string_view key_of(const void* element);
  void erase(std::string_view key);

  std::size_t most_keys_;
  Duration keep_for_;
  std::list<Entry> by_use_;
  std::unordered_map<std::string_view, std::list<Entry>::iterator> by_key_;
  Encoder key_;
};

struct LookupPolicy {
  template <class In>
  using Argument = typename In::Key;
  template <class In, class Result>
  using Out = KV<typename In::Key, std::pair<typename In::Value, Result>>;

  template <class In>
  static consteval bool check_input() {
    return require_groupable<In>();
  }
  template <class In>
  static const typename In::Key& argument(const In& pair) {
    return pair.key;
  }

  /// The cache may share the result, so it is copied.
  template <class In, class Result>
  static void emit(In& pair, const Result& result, const Output<Out<In, Result>>& out) {
    out.emit({std::move(pair.key), {std::move(pair.value), result}});
  }

  template <class In>
  std::unique_ptr<stage::AnswerCache> create_cache() const {
    struct Cache final : LookupCache {
      using LookupCache::LookupCache;
      void encode_key(const void* pair, Encoder& out) const override {
        millrace::encode(static_cast<const In*>(pair)->key, out);
      }
    };
    return cached_keys == 0 ? nullptr : std::make_unique<Cache>(cached_keys, keep_for);
  }

  std::size_t cached_keys = 0;
  Duration keep_for{};
};

}  // namespace detail

/// Looks each pair's key up in an outside store, and gives `KV<K, std::pair<V, Result>>`. `look_up` takes the key, in
/// any of `AsyncMap`'s forms, and its result is usually a `std::optional`. It has `AsyncMap`'s options, and a cache.
template <class Fn>
auto LookupJoin(Fn look_up, SourceLine line = SourceLine::current()) {
  return detail::AsyncTransform<detail::LookupPolicy, Fn>({"LookupJoin", line}, std::move(look_up));
}

}  // namespace millrace
