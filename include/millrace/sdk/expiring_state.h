#pragma once

#include <algorithm>
#include <optional>
#include <ranges>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "millrace/sdk/ordered_state.h"

namespace millrace {
namespace detail {

/// What every member with a time to live has: its clock, and one timer for all of a key's entries.
class Expiry : public stage::ExpiringMember {
 protected:
  Expiry(const std::string& name, Duration time_to_live, TimeDomain domain);

  /// The time that a write made now counts from.
  Timestamp write_time() const { return timer_.now(); }

  /// What was written before this time has expired.
  Timestamp oldest_alive() const;

  /// Has the key woken once something written at `time` has expired, and clears the timer if that is `kNoTime`.
  void wake_for(Timestamp time) const;

 private:
  InternalTimer timer_;
  const stage::StateCursor& cursor_;
  Duration time_to_live_;
  TimeDomain domain_;
};

/// A member that has one value, which expires as a whole.
template <class Member>
class ExpiringWhole : public Member, private Expiry {
 public:
  template <class... More>
  ExpiringWhole(const std::string& name, Duration time_to_live, TimeDomain domain = TimeDomain::kProcessingTime,
                More... more)
      : Member(name, std::move(more)...), Expiry(name, time_to_live, domain), written_(name + " (written)") {}

  void clear() {
    Member::clear();
    written_.clear();
    wake_for(kNoTime);
  }

 protected:
  void note_write() {
    const std::optional<Timestamp> before = written_.read();
    written_.write(std::max(write_time(), before.value_or(kMinTimestamp)));
    if (!before) plan_expiry();
  }

 private:
  void erase_expired() override {
    const std::optional<Timestamp> written = written_.read();
    if (written && *written < oldest_alive()) clear();
    // A value from before the member had a time to live starts its life now.
    if (!written && this->stored() != nullptr) note_write();
  }
  void plan_expiry() override { wake_for(written_.read().value_or(kNoTime)); }

  ValueState<Timestamp> written_;
};

/// A map or a set, each of whose keys expires by itself.
template <class Member, class K>
class ExpiringKeys : public Member, private Expiry {
 public:
  ExpiringKeys(const std::string& name, Duration time_to_live, TimeDomain domain = TimeDomain::kProcessingTime)
      : Member(name), Expiry(name, time_to_live, domain), written_(name + " (written)"), queue_(name + " (queue)") {}

  void clear() {
    Member::clear();
    written_.clear();
    queue_.clear();
    wake_for(kNoTime);
  }

 protected:
  void note_write(const K& key) {
    const Timestamp now = write_time();
    const std::optional<Timestamp> before = written_.find(key);
    if (before && *before >= now) return;
    written_.put(key, now);
    if (before) return;
    if (now < queue_.first_time()) wake_for(now);
    queue_.add(now, key);
  }

 private:
  void erase_expired() override {
    if (written_.empty() && !this->empty()) adopt_keys();
    const Timestamp oldest = oldest_alive();
    queue_.take_before(oldest, [&](auto&& item) {
      const Timestamp written = written_.find(item.value).value_or(item.time);
      if (written >= oldest) return queue_.add(written, std::move(item.value));
      written_.erase(item.value);
      this->erase(item.value);
    });
  }

  /// Keys from before the member had a time to live start their lives now.
  void adopt_keys() {
    for (const auto& item : this->read()) {
      if constexpr (std::is_same_v<Member, SetState<K>>) note_write(item);
      else note_write(item.first);
    }
  }

  void plan_expiry() override { wake_for(queue_.first_time()); }

  MapState<K, Timestamp> written_;

  // A key is here at a time no later than its last write. It is moved on when that time expires, and not at each write.
  OrderedListState<K> queue_;
};

template <class Map, class K, class V>
class ExpiringMap : public ExpiringKeys<Map, K> {
 public:
  using ExpiringKeys<Map, K>::ExpiringKeys;

  void put(K key, V value) {
    this->note_write(key);
    Map::put(std::move(key), std::move(value));
  }
};

}  // namespace detail

/// A member of a `State` whose contents are erased a while after they were written, as in
///
///     Expiring<MapState<K, V>> seen{"seen", 24h};  // TimeDomain::kEventTime may follow.
///
/// It has the methods of `Member`. Each entry of a collection has a life of its own.
template <class Member>
class Expiring;

/// The value lives from when it was last written or edited.
template <class T>
class Expiring<ValueState<T>> : public detail::ExpiringWhole<ValueState<T>> {
 public:
  using detail::ExpiringWhole<ValueState<T>>::ExpiringWhole;

  void write(T value) {
    this->note_write();
    ValueState<T>::write(std::move(value));
  }
  T& edit() {
    this->note_write();
    return ValueState<T>::edit();
  }
};

/// The accumulator lives from when it was last added to.
template <class Fn>
class Expiring<CombiningState<Fn>> : public detail::ExpiringWhole<CombiningState<Fn>> {
 public:
  using detail::ExpiringWhole<CombiningState<Fn>>::ExpiringWhole;

  template <class Input>
  void add(const Input& input) {
    this->note_write();
    CombiningState<Fn>::add(input);
  }
};

/// Each entry lives from when it was last put.
template <class K, class V>
class Expiring<MapState<K, V>> : public detail::ExpiringMap<MapState<K, V>, K, V> {
 public:
  using detail::ExpiringMap<MapState<K, V>, K, V>::ExpiringMap;
};

/// Each entry lives from when it was last put.
template <class K, class V>
class Expiring<OrderedMapState<K, V>> : public detail::ExpiringMap<OrderedMapState<K, V>, K, V> {
 public:
  using detail::ExpiringMap<OrderedMapState<K, V>, K, V>::ExpiringMap;
};

/// Each member lives from when it was last inserted.
template <class T>
class Expiring<SetState<T>> : public detail::ExpiringKeys<SetState<T>, T> {
 public:
  using detail::ExpiringKeys<SetState<T>, T>::ExpiringKeys;

  /// Inserting a member again renews its life.
  bool insert(T value) {
    this->note_write(value);
    return SetState<T>::insert(std::move(value));
  }
};

/// An item's life counts from the time that it was added with.
template <class T>
class Expiring<OrderedListState<T>> : public OrderedListState<T>, protected detail::Expiry {
 public:
  Expiring(const std::string& name, Duration time_to_live, TimeDomain domain = TimeDomain::kProcessingTime)
      : OrderedListState<T>(name), Expiry(name, time_to_live, domain) {}

  void add(Timestamp time, T value) {
    if (time < this->first_time()) wake_for(time);
    OrderedListState<T>::add(time, std::move(value));
  }

 private:
  void erase_expired() override {
    if (this->first_time() < oldest_alive()) this->erase_before(oldest_alive());
  }
  void plan_expiry() override { wake_for(this->first_time()); }
};

/// It keeps its values in the order of the times at which they were added.
template <class T>
class Expiring<BagState<T>> : private Expiring<OrderedListState<T>> {
  using List = Expiring<OrderedListState<T>>;

 public:
  using List::clear;
  using List::empty;
  using List::List;
  using List::size;

  void add(T value) { List::add(this->write_time(), std::move(value)); }

  /// A range of the values.
  auto read() const { return std::views::values(this->contents()); }

  std::vector<T> take() {
    std::vector<T> values;
    this->take_before(kNoTime, [&values](auto&& item) { values.push_back(std::move(item.value)); });
    return values;
  }
};

}  // namespace millrace
