#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "millrace/coders/local_hash.h"
#include "millrace/coders/print.h"
#include "millrace/stage/key_table.h"
#include "millrace/transforms/list_view.h"

// The side inputs of `AsMap` and `AsMultimap`, which may be on disk. A reference from a look-up lasts until the
// function returns, and one from an iterator while that points at it.
namespace millrace {
namespace detail {

[[noreturn]] void throw_missing_key(const std::string& key);
[[noreturn]] void throw_duplicate_key(const std::string& key);

/// Decodes a stored view's keys with their values. `Mapped` is `V` for a map, and a vector of `V` for a multimap.
template <class K, class V, class Mapped>
struct EntrySource {
  using Entry = KV<K, Mapped>;
  using Items = typename stage::KeyTable<K, Mapped>::Entries;
  static constexpr auto kKind = stage::ViewReader::PageKind::kEntries;

  /// Nothing below is asked of other types.
  static constexpr bool kCanBeStored = KeyType<K> && HasCoder<V>;

  static Mapped decode_group(const stage::StoredView& view, const stage::StoredGroup& group) {
    if constexpr (std::is_same_v<Mapped, V>) {
      Decoder in(group.bytes);
      return millrace::decode<V>(in);
    } else {
      if (group.first_value) return stage::decode_items<V>(view.values(), {*group.first_value, group.count});
      return stage::decode_items<V>(group.bytes, group.count);
    }
  }

  static stage::ViewReader::Decoded load_entry(const stage::StoredView& view, std::string_view key) {
    std::string buffer;
    const std::optional<stage::StoredGroup> group = view.find(key, buffer);
    if (!group) return {};
    auto mapped = std::make_shared<const Mapped>(decode_group(view, *group));
    const std::size_t bytes = sizeof(Mapped) + detail::heap_size(*mapped);
    return {std::move(mapped), bytes};
  }

  static stage::ViewReader::Page load_page(const stage::StoredView& view, std::size_t index) {
    stage::ViewReader::Page page;
    if constexpr (kCanBeStored) {
      auto entries = std::make_shared<Items>();
      page.range = view.read_groups(index, [&](std::string_view key, const stage::StoredGroup& group) {
        Decoder in(key);
        entries->push_back(Entry{millrace::decode<K>(in), decode_group(view, group)});
        page.items.bytes += sizeof(Entry) + detail::heap_size(entries->back());
      });
      page.items.object = std::move(entries);
    }
    return page;
  }
};

/// What `MapView` and `MultimapView` share.
template <class K, class V, class Mapped>
class KeyedView {
 public:
  /// String keys are looked up without making a string.
  using Lookup = std::conditional_t<std::is_same_v<K, std::string>, std::string_view, K>;
  using Source = EntrySource<K, V, Mapped>;

  KeyedView() = default;
  explicit KeyedView(std::shared_ptr<const stage::StoredView> stored)
      : reader_(std::make_unique<stage::ViewReader>(std::move(stored))) {}
  KeyedView(KeyedView&&) noexcept = default;
  KeyedView& operator=(KeyedView&&) noexcept = default;
  ~KeyedView() = default;

  bool contains(const Lookup& key) const {
    if (!reader_) return resident(key) != nullptr;
    std::string buffer;
    return find_stored(key, buffer).has_value();
  }

  std::size_t size() const { return reader_ ? reader_->view().key_count() : table_.entries().size(); }
  bool empty() const { return size() == 0; }

  /// Over pairs, in no particular order.
  stage::ViewIterator<Source> begin() const { return {&table_.entries(), reader_.get(), 0}; }
  stage::ViewIterator<Source> end() const { return {&table_.entries(), reader_.get(), size()}; }

  /// The memory of the table itself, without what its keys and values own.
  std::size_t table_bytes() const { return table_.bytes(); }

  /// Starts loading what inserting the key will read.
  void prefetch(const Lookup& key) const { table_.prefetch_slot(hash_of(key)); }

  /// The step calls this before each call of its function.
  void begin_view_call() const {
    if (reader_) reader_->begin_call();
  }

 protected:
  static std::uint64_t hash_of(const Lookup& key) {
    if constexpr (std::is_same_v<K, std::string>) return local_hash_of_text(key);
    else return local_hash(key);
  }

  stage::KeyTable<K, Mapped>& table() { return table_; }
  stage::ViewReader* reader() const { return reader_.get(); }

  /// Null if the key is absent.
  const Mapped* mapped(const Lookup& key) const { return reader_ ? lend_stored(key) : resident(key); }

  const Mapped* resident(const Lookup& key) const {
    const KV<K, Mapped>* const pair = table_.find(key, hash_of(key));
    return pair != nullptr ? std::addressof(pair->value) : nullptr;
  }

  std::optional<stage::StoredGroup> find_stored(const Lookup& key, std::string& buffer) const {
    return reader_->view().find(encode_key(key).bytes(), buffer);
  }

 private:
  static Encoder encode_key(const Lookup& key) {
    Encoder out;
    if constexpr (std::is_same_v<K, std::string>) out.put_sized(key);
    else if constexpr (HasCoder<K>) millrace::encode(key, out);
    return out;
  }

  const Mapped* lend_stored(const Lookup& key) const {
    if constexpr (Source::kCanBeStored) {
      return static_cast<const Mapped*>(reader_->lend_entry(encode_key(key).bytes(), &Source::load_entry));
    } else {
      return nullptr;
    }
  }

  stage::KeyTable<K, Mapped> table_;
  std::unique_ptr<stage::ViewReader> reader_;  // It is null unless the view is on disk.
};

}  // namespace detail

/// The side input of `AsMap`. It may be on disk, so a reference from a look-up lasts only until the function returns.
template <class K, class V>
class MapView : public detail::KeyedView<K, V, V> {
  using Base = detail::KeyedView<K, V, V>;

 public:
  using Base::Base;

  /// A copy of the value. `get` and `at` make none.
  std::optional<V> find(const typename Base::Lookup& key) const {
    if (this->reader() != nullptr) return copy_stored(key);
    const V* value = this->resident(key);
    return value != nullptr ? std::optional<V>(*value) : std::nullopt;
  }

  /// Null if the key is absent.
  const V* get(const typename Base::Lookup& key) const { return this->mapped(key); }

  /// Throws `std::out_of_range` if the key is absent.
  const V& at(const typename Base::Lookup& key) const {
    const V* value = get(key);
    if (value == nullptr) detail::throw_missing_key(detail::printed(K(key)));
    return *value;
  }

  /// Throws if the key is present, unless the later value `replaces` the earlier.
  void insert(KV<K, V> pair, bool replaces) {
    const std::uint64_t hash = Base::hash_of(pair.key);
    if (KV<K, V>* present = this->table().find(pair.key, hash)) {
      if (!replaces || !std::is_move_assignable_v<V>) detail::throw_duplicate_key(detail::printed(pair.key));
      if constexpr (std::is_move_assignable_v<V>) present->value = std::move(pair.value);
    } else {
      this->table().insert(std::move(pair.key), std::move(pair.value), hash);
    }
  }

 private:
  std::optional<V> copy_stored(const typename Base::Lookup& key) const {
    if constexpr (Base::Source::kCanBeStored) {
      std::string buffer;
      if (const auto group = this->find_stored(key, buffer))
        return std::optional<V>(std::in_place, Base::Source::decode_group(this->reader()->view(), *group));
    }
    return std::nullopt;
  }
};

/// The side input of `AsMultimap`, which has any number of values for a key. It may be on disk, as a `MapView` may.
template <class K, class V>
class MultimapView : public detail::KeyedView<K, V, std::vector<V>> {
  using Base = detail::KeyedView<K, V, std::vector<V>>;

 public:
  /// One key's values, which may be more than fit in memory. It is valid until the function returns.
  class Values {
   public:
    using Iterator = stage::ViewIterator<detail::ValueSource<V>>;

    std::size_t size() const { return range_.count; }
    bool empty() const { return size() == 0; }
    Iterator begin() const { return {resident_, reader_, range_.first}; }
    Iterator end() const { return {resident_, reader_, range_.end()}; }

   private:
    friend MultimapView;

    explicit Values(const std::vector<V>* resident) : resident_(resident), range_{0, resident->size()} {}
    explicit Values(std::shared_ptr<const std::vector<V>> decoded)
        : resident_(decoded.get()), range_{0, decoded->size()}, decoded_(std::move(decoded)) {}
    Values(stage::ViewReader* reader, stage::ItemRange range) : reader_(reader), range_(range) {}

    const std::vector<V>* resident_ = nullptr;
    stage::ViewReader* reader_ = nullptr;
    stage::ItemRange range_;
    std::shared_ptr<const std::vector<V>> decoded_;
  };

  using Base::Base;

  /// All of a key's values in memory. It is empty if the key is absent.
  const std::vector<V>& find(const typename Base::Lookup& key) const {
    const std::vector<V>* found = this->mapped(key);
    return found != nullptr ? *found : none_;
  }

  /// The same values, read a page at a time if they are on disk.
  Values values(const typename Base::Lookup& key) const {
    if (this->reader() == nullptr) return Values(&find(key));
    if constexpr (Base::Source::kCanBeStored) {
      std::string buffer;
      if (const auto group = this->find_stored(key, buffer)) {
        if (group->first_value) return Values(this->reader(), {*group->first_value, group->count});
        return Values(std::make_shared<const std::vector<V>>(stage::decode_items<V>(group->bytes, group->count)));
      }
    }
    return Values(&none_);
  }

  void insert(KV<K, V> pair, bool) {
    const std::uint64_t hash = Base::hash_of(pair.key);
    auto* found = this->table().find(pair.key, hash);
    if (found == nullptr) found = &this->table().insert(std::move(pair.key), {}, hash);
    found->value.push_back(std::move(pair.value));
  }

 private:
  std::vector<V> none_;
};

}  // namespace millrace
