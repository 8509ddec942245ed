#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <variant>

#include "millrace/coders/local_hash.h"
#include "millrace/transforms/co_grouping.h"

// The loops of a join. Side 0 is the left one, whose values are `A`, and side 1 is the right.
namespace millrace::detail {

enum class JoinKind : std::uint8_t { kInner, kLeftOuter, kRightOuter, kFullOuter, kSemi, kAnti };

/// What one kind of join emits.
template <class Key, class A, class B, JoinKind Kind>
struct JoinRules {
  using K = Key;

  /// A semi or anti join only filters its left side, and keeps no value of its right.
  static constexpr bool kFilters = Kind == JoinKind::kSemi || Kind == JoinKind::kAnti;

  /// Whether a side's values are emitted if the other side lacks their key.
  template <std::size_t Side>
  static constexpr bool kKeepsUnmatched =
      Kind == JoinKind::kFullOuter ||
      (Side == 0 ? Kind == JoinKind::kLeftOuter || Kind == JoinKind::kAnti : Kind == JoinKind::kRightOuter);

  template <std::size_t Side>
  using Input = std::conditional_t<Side == 0, A, B>;

  using Left = A;
  using Right = std::conditional_t<kFilters, Unit, B>;
  using Tagged = std::variant<Left, Right>;
  using Pair = std::pair<std::conditional_t<kKeepsUnmatched<1>, std::optional<A>, A>,
                         std::conditional_t<kKeepsUnmatched<0>, std::optional<B>, B>>;
  using Out = KV<K, std::conditional_t<kFilters, A, Pair>>;

  /// A value that is given as an rvalue is moved from.
  template <class L, class R>
  static void emit_pair(const K& key, L&& left, R&& right, stage::Outlet& out) {
    if constexpr (!kFilters)
      out.emplace_made<Out>([&] { return Out{key, Pair(std::forward<L>(left), std::forward<R>(right))}; });
  }

  /// Emits a value with nothing of the other side.
  template <std::size_t Side>
  static void emit_alone(const K& key, Input<Side> value, stage::Outlet& out) {
    if constexpr (kFilters) {
      out.emplace<Out>(Out{key, std::move(value)});
    } else if constexpr (Side == 0) {
      out.emplace<Out>(Out{key, Pair(std::move(value), std::nullopt)});
    } else {
      out.emplace<Out>(Out{key, Pair(std::nullopt, std::move(value))});
    }
  }

  /// Whether a side's values are emitted alone, given whether the other side has their key.
  template <std::size_t Side>
  static constexpr bool is_emitted_alone(bool has_match) {
    return has_match ? Kind == JoinKind::kSemi && Side == 0 : kKeepsUnmatched<Side>;
  }

  /// Whether that can be so.
  template <std::size_t Side>
  static constexpr bool kMayBeAlone = is_emitted_alone<Side>(true) || is_emitted_alone<Side>(false);

  template <std::size_t Side>
  static void emit_all_alone(const K& key, const auto& values, bool has_match, stage::Outlet& out) {
    if constexpr (kMayBeAlone<Side>) {
      if (!is_emitted_alone<Side>(has_match)) return;
      for (const auto& value : values) emit_alone<Side>(key, value, out);
    }
  }

  /// A side on disk is read again for each value of the other, so the shorter side goes outside.
  static void emit_all_pairs(const K& key, const auto& lefts, const auto& rights, stage::Outlet& out) {
    if (kFilters) return;
    if (lefts.size() <= rights.size()) {
      for (const Left& left : lefts) {
        for (const Right& right : rights) emit_pair(key, left, right, out);
      }
    } else {
      for (const Right& right : rights) {
        for (const Left& left : lefts) emit_pair(key, left, right, out);
      }
    }
  }
};

/// The reducer that joins a key's values.
template <class Rules>
struct JoinValues : Gather<typename Rules::Tagged> {
  using Tagged = typename Rules::Tagged;

  template <class K>
  [[gnu::noinline]] void emit(K&& key, Iterable<Tagged>&& group, stage::Outlet& out) const {
    if (only_gathers) return Gather<Tagged>::emit(std::forward<K>(key), std::move(group), out);
    const auto lefts = take_side<0>(group);
    const auto rights = take_side<1>(group);
    Rules::template emit_all_alone<0>(key, lefts, !rights.empty(), out);
    Rules::template emit_all_alone<1>(key, rights, !lefts.empty(), out);
    Rules::emit_all_pairs(key, lefts, rights, out);
  }

  /// Rows are at hand only in windows of one pane.
  template <class K>
  static void emit_rows(std::span<void*> rows, stage::Outlet& out) {
    const K& key = pair_at<K, Tagged>(rows.front()).key;
    const auto is_left = [](void* row) { return pair_at<K, Tagged>(row).value.index() == 0; };
    const auto first_right = std::partition(rows.begin(), rows.end(), is_left);
    const std::span<void*> lefts(rows.begin(), first_right);
    const std::span<void*> rights(first_right, rows.end());
    emit_rows_alone<0>(key, lefts, !rights.empty(), out);
    emit_rows_alone<1>(key, rights, !lefts.empty(), out);
    if (Rules::kFilters) return;
    for (void* left : lefts) {
      for (void* right : rights) {
        if (rows.size() == 2) Rules::emit_pair(key, std::move(side_of<0>(left)), std::move(side_of<1>(right)), out);
        else Rules::emit_pair(key, std::as_const(side_of<0>(left)), std::as_const(side_of<1>(right)), out);
      }
    }
  }

  /// A later step then joins the values, across panes.
  bool only_gathers = false;

 private:
  template <std::size_t Side>
  static auto& side_of(void* row) {
    return *std::get_if<Side>(&pair_at<typename Rules::K, Tagged>(row).value);
  }

  template <std::size_t Side>
  static void emit_rows_alone(const typename Rules::K& key, std::span<void*> rows, bool has_match, stage::Outlet& out) {
    if constexpr (Rules::template kMayBeAlone<Side>) {
      if (!Rules::template is_emitted_alone<Side>(has_match)) return;
      for (void* row : rows) Rules::template emit_alone<Side>(key, std::move(side_of<Side>(row)), out);
    }
  }
};

template <class Rules, std::size_t Side>
class TypedJoinTagger final : public TypedTagger<typename Rules::K, typename Rules::template Input<Side>,
                                                 typename Rules::Tagged, Side, stage::JoinTagger> {
  using Own = KV<typename Rules::K, typename Rules::template Input<Side>>;
  using Other = KV<typename Rules::K, typename Rules::template Input<1 - Side>>;

 public:
  void hash_keys(stage::Values& pairs, std::uint64_t* hashes) const override {
    for (const Own& pair : pairs.as<Own>()) *hashes++ = local_hash(pair.key);
  }

  void probe(stage::Values& pairs, const stage::Candidates* candidates, stage::Outlet& tagged,
             stage::Outlet& joined) const override {
    for (Own& pair : pairs.as<Own>()) {
      const stage::Candidates others = *candidates++;
      const auto matches = [&pair](const stage::BroadcastRow& row) {
        return values_equal(pair.key, other_at(row).key);
      };
      const bool has_match = std::ranges::any_of(others, matches);
      // Only the grouping can tell which of the other side's values are emitted alone, so it needs their matches.
      if (has_match && Rules::template kMayBeAlone<1 - Side>) {
        this->tag_one(pair, tagged);
      } else if (Rules::template is_emitted_alone<Side>(has_match)) {
        if constexpr (Rules::template kMayBeAlone<Side>)
          Rules::template emit_alone<Side>(pair.key, std::move(pair.value), joined);
      } else if (has_match) {
        for (const stage::BroadcastRow& row : others.first(others.size() - 1)) {
          if (matches(row)) emit_pair(pair.key, std::as_const(pair.value), other_at(row), joined);
        }
        if (others.size() == 1 || matches(others.back()))
          emit_pair(pair.key, std::move(pair.value), other_at(others.back()), joined);
      }
    }
  }

 private:
  static const Other& other_at(const stage::BroadcastRow& row) { return *static_cast<const Other*>(row.pair); }

  template <class Value>
  static void emit_pair(const typename Rules::K& key, Value&& own, const Other& other, stage::Outlet& out) {
    if constexpr (Side == 0) Rules::emit_pair(key, std::forward<Value>(own), other.value, out);
    else Rules::emit_pair(key, other.value, std::forward<Value>(own), out);
  }
};

}  // namespace millrace::detail
