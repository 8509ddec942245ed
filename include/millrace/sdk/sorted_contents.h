#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <iterator>
#include <map>
#include <memory>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "millrace/stage/sorted_pages.h"

namespace millrace {
namespace detail {

template <class Container>
class SortedCell;

/// Whether two keys of which neither is less than the other always have the same encoding.
template <class K>
consteval bool has_exact_order() {
  using enum Shape;
  if constexpr (kIsInstanceOf<K, std::pair> || kIsInstanceOf<K, std::tuple> || Shaped<K, kTime, kDuration>) {
    return []<class... Parts>(TypeList<Parts...>) { return (has_exact_order<Parts>() && ...); }(PartsOf<K>{});
  } else {
    return Shaped<K, kBool, kInteger, kText, kBytes> && !std::is_enum_v<K>;
  }
}

/// These two compile for a type with no coder too, which is refused where its state is declared.
template <class T>
T decode_stored(std::string_view bytes) {
  Decoder in(bytes);
  if constexpr (HasCoder<T>) return millrace::decode<T>(in);
  else Decoder::fail("the type has no coder");
}

template <class T>
Encoder encode_stored([[maybe_unused]] const T& value) {
  if constexpr (HasCoder<T>) return detail::encoded(value);
  else return {};
}

/// Compares two varints without decoding them. A longer one is greater, except that a negative number takes all ten
/// bytes. Of equal lengths, the last bytes are the most significant.
inline int compare_varints(std::string_view a, std::string_view b, bool is_signed) {
  constexpr std::size_t kNegativeBytes = 10;
  if (a.size() != b.size()) {
    const bool longer_is_negative = is_signed && std::max(a.size(), b.size()) == kNegativeBytes;
    return (a.size() < b.size()) != longer_is_negative ? -1 : 1;
  }
  for (std::size_t end = a.size(); end > 0; --end) {
    const auto first = static_cast<unsigned char>(a[end - 1]);
    const auto second = static_cast<unsigned char>(b[end - 1]);
    if (first != second) return first < second ? -1 : 1;
  }
  return 0;
}

template <class K>
int compare_encoded(std::string_view a, std::string_view b) {
  if constexpr (std::is_same_v<K, std::string>) {
    return std::clamp(Decoder(a).get_sized().compare(Decoder(b).get_sized()), -1, 1);
  } else if constexpr (Shaped<K, Shape::kInteger> && std::is_integral_v<K>) {
    return compare_varints(a, b, std::is_signed_v<K>);
  } else if constexpr (std::is_same_v<K, std::pair<Timestamp, std::int64_t>>) {
    // These are the keys of an ordered list. A time's eight bytes sort as it does.
    const int by_time = std::memcmp(a.data(), b.data(), sizeof(Timestamp));
    if (by_time != 0) return by_time < 0 ? -1 : 1;
    return compare_varints(a.substr(sizeof(Timestamp)), b.substr(sizeof(Timestamp)), true);
  } else {
    const K first = decode_stored<K>(a);
    const K second = decode_stored<K>(b);
    if (std::less<K>()(first, second)) return -1;
    return std::less<K>()(second, first) ? 1 : 0;
  }
}

/// Lets a `SortedContents` have a `mapped_type` only if its container does.
template <class Container>
struct MappedTypeOf {};
template <class K, class V>
struct MappedTypeOf<std::map<K, V>> {
  using mapped_type = V;
};

}  // namespace detail

/// What `read` returns for a map or a set: its items in the order of their keys. It reads as a `const std::map` or
/// `const std::set` does, and converts to one. A large one is on disk, and only what is being read is in memory.
///
/// A copy has all the items in memory, and may be changed.
template <class Container>
class SortedContents : public detail::MappedTypeOf<Container> {
  static constexpr bool kIsMap = detail::kIsInstanceOf<Container, std::map>;
  using Cursor = stage::SortedPages::Cursor;
  using KeyBound = stage::KeyBound;
  using Direction = stage::Direction;

 public:
  using key_type = typename Container::key_type;
  using value_type = typename Container::value_type;
  using size_type = std::size_t;
  using difference_type = std::ptrdiff_t;
  using iterator = typename Container::iterator;

  /// It stays valid while other items are added and erased.
  class const_iterator {
   public:
    using iterator_category = std::bidirectional_iterator_tag;
    using value_type = SortedContents::value_type;
    using difference_type = std::ptrdiff_t;
    using pointer = const value_type*;
    using reference = const value_type&;

    const_iterator() = default;

    reference operator*() const { return *item_; }
    pointer operator->() const { return item_; }

    const_iterator& operator++() {
      if (all_->paged_) {
        step(Direction::kForward);
      } else {
        point_at(std::next(resident_));
      }
      return *this;
    }
    const_iterator& operator--() {
      if (all_->paged_) {
        step(Direction::kBackward);
      } else {
        point_at(std::prev(resident_));
      }
      return *this;
    }
    const_iterator operator++(int) {
      const_iterator before = *this;
      ++*this;
      return before;
    }
    const_iterator operator--(int) {
      const_iterator before = *this;
      --*this;
      return before;
    }

    bool operator==(const const_iterator& other) const {
      if (item_ == other.item_) return true;
      if (item_ == nullptr || other.item_ == nullptr || (!decoded_ && !other.decoded_)) return false;
      const std::less<key_type> less;
      return !less(key_of(*item_), key_of(*other.item_)) && !less(key_of(*other.item_), key_of(*item_));
    }

   private:
    friend SortedContents;

    explicit const_iterator(const SortedContents& all) : all_(&all) {}
    const_iterator(const SortedContents& all, typename Container::const_iterator item) : all_(&all) { point_at(item); }
    const_iterator(const SortedContents& all, const KeyBound& from) : all_(&all) { seek(from, Direction::kForward); }

    void point_at(typename Container::const_iterator item) {
      resident_ = item;
      item_ = item == all_->resident_.end() ? nullptr : std::addressof(*item);
    }

    void decode(std::string_view item) {
      decoded_ = std::make_shared<const value_type>(detail::decode_stored<value_type>(item));
      item_ = decoded_.get();
      all_->paged_->store().lend(decoded_,
                                 sizeof(value_type) + (2 * detail::kNodeOverhead) + detail::heap_size(*item_));
    }

    void seek(const KeyBound& from, Direction direction) {
      cursor_ = std::make_shared<Cursor>(*all_->paged_, from, direction);
      follow_cursor();
    }

    void follow_cursor() {
      steps_ = cursor_->steps();
      item_ = nullptr;
      if (!cursor_->done()) decode(cursor_->item());
    }

    /// Copies share a cursor, which serves whichever of them is still at its place.
    void step(Direction direction) {
      if (item_ == nullptr) return seek(KeyBound::end(), direction);
      if (cursor_ && cursor_->direction() == direction && cursor_->steps() == steps_) {
        cursor_->advance();
        return follow_cursor();
      }
      const Encoder key = detail::encode_stored(key_of(*item_));
      seek(direction == Direction::kForward ? KeyBound::after(key.bytes()) : KeyBound::before(key.bytes()), direction);
    }

    const SortedContents* all_ = nullptr;
    const value_type* item_ = nullptr;  // It is null at the end.
    typename Container::const_iterator resident_{};
    std::shared_ptr<const value_type> decoded_;
    std::shared_ptr<Cursor> cursor_;
    std::uint64_t steps_ = 0;
  };

  SortedContents() = default;
  SortedContents(const SortedContents& other) : resident_(other.copy()) {}
  SortedContents(SortedContents&&) noexcept = default;
  SortedContents& operator=(SortedContents other) noexcept {
    resident_ = std::move(other.resident_);
    return *this;
  }
  ~SortedContents() = default;

  /// A cell is cleared as its last item goes, so one that has pages is never empty.
  bool empty() const { return !paged_ && resident_.empty(); }
  std::size_t size() const { return paged_ ? paged_->size() : resident_.size(); }

  const_iterator begin() const {
    if (!paged_) return {*this, resident_.begin()};
    const std::string_view item = paged_->first();
    // The item itself may take no bytes, and a cursor tells that from there being none.
    if (item.empty()) return {*this, KeyBound::start()};
    const_iterator found(*this);
    found.decode(item);
    return found;
  }
  const_iterator end() const { return {*this, resident_.end()}; }
  const_iterator cbegin() const { return begin(); }
  const_iterator cend() const { return end(); }
  auto rbegin() const { return std::make_reverse_iterator(end()); }
  auto rend() const { return std::make_reverse_iterator(begin()); }
  auto crbegin() const { return rbegin(); }
  auto crend() const { return rend(); }

  bool contains(const key_type& key) const {
    return paged_ ? paged_->contains(detail::encode_stored(key).bytes()) : resident_.contains(key);
  }
  std::size_t count(const key_type& key) const { return contains(key) ? 1 : 0; }

  const_iterator find(const key_type& key) const {
    if (!paged_) return {*this, resident_.find(key)};
    const_iterator found(*this);
    if (std::string item; paged_->find(detail::encode_stored(key).bytes(), item)) found.decode(item);
    return found;
  }

  const_iterator lower_bound(const key_type& key) const {
    if (!paged_) return {*this, resident_.lower_bound(key)};
    return {*this, KeyBound::before(detail::encode_stored(key).bytes())};
  }
  const_iterator upper_bound(const key_type& key) const {
    if (!paged_) return {*this, resident_.upper_bound(key)};
    return {*this, KeyBound::after(detail::encode_stored(key).bytes())};
  }
  std::pair<const_iterator, const_iterator> equal_range(const key_type& key) const {
    return {lower_bound(key), upper_bound(key)};
  }

  /// The item with the greatest key that is not above `key`, or `end()`.
  const_iterator floor(const key_type& key) const {
    if (!paged_) {
      const auto above = resident_.upper_bound(key);
      return {*this, above == resident_.begin() ? resident_.end() : std::prev(above)};
    }
    const_iterator found(*this);
    found.seek(KeyBound::after(detail::encode_stored(key).bytes()), Direction::kBackward);
    return found;
  }

  const auto& at(const key_type& key) const
    requires kIsMap
  {
    const const_iterator found = find(key);
    if (found == end()) throw std::out_of_range("the map has no such key");
    return found->second;
  }

  operator Container() const { return copy(); }

  friend bool operator==(const SortedContents& a, const Container& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

  // These can be called only on a copy.
  iterator begin() { return resident_.begin(); }
  iterator end() { return resident_.end(); }
  iterator find(const key_type& key) { return resident_.find(key); }
  iterator lower_bound(const key_type& key) { return resident_.lower_bound(key); }
  iterator upper_bound(const key_type& key) { return resident_.upper_bound(key); }
  auto& operator[](const key_type& key)
    requires kIsMap
  {
    return resident_[key];
  }
  auto insert(value_type item) { return resident_.insert(std::move(item)); }
  template <class... Arguments>
  auto emplace(Arguments&&... arguments) {
    return resident_.emplace(std::forward<Arguments>(arguments)...);
  }
  std::size_t erase(const key_type& key) { return resident_.erase(key); }
  iterator erase(iterator at) { return resident_.erase(at); }
  iterator erase(iterator first, iterator last) { return resident_.erase(first, last); }
  void clear() { resident_.clear(); }

 private:
  friend detail::SortedCell<Container>;

  static const key_type& key_of(const value_type& item) {
    if constexpr (kIsMap) return item.first;
    else return item;
  }

  Container copy() const {
    if (!paged_) return resident_;
    Container items;
    for (Cursor each(*paged_, KeyBound::start(), Direction::kForward); !each.done(); each.advance())
      items.insert(items.end(), detail::decode_stored<value_type>(each.item()));
    return items;
  }

  // All the items are in one of these.
  Container resident_;
  std::unique_ptr<stage::SortedPages> paged_;
};

/// What `MapState::read` returns.
template <class K, class V>
using MapContents = SortedContents<std::map<K, V>>;

/// What `SetState::read` returns.
template <class T>
using SetContents = SortedContents<std::set<T>>;

}  // namespace millrace
