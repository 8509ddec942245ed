#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "millrace/coders/evolution.h"
#include "millrace/stage/operator.h"
#include "millrace/stage/page_store.h"

// A keyed step keeps state and timers for each key. The step defines what is in a key's entry; the host stores the
// entries, brings each to the step with its key's elements, and wakes it when it asks.
namespace millrace::stage {

/// The coders of what a step stores, by name.
using Schemas = std::map<std::string, CoderTree>;

/// How each of those has changed since a checkpoint. One that is absent has not.
using Evolutions = std::map<std::string, detail::Evolution, std::less<>>;

/// What a key needs of its host.
struct Schedule {
  Timestamp event_time = kNoTime;       ///< Wake it once the watermark is past this.
  Timestamp processing_time = kNoTime;  ///< Wake it once the clock reaches this.
  Timestamp hold = kMaxTimestamp;       ///< It may yet emit at this time.

  bool is_due(Timestamp watermark, Timestamp now) const { return watermark > event_time || now >= processing_time; }

  void include(const Schedule& other) {
    *this = {std::min(event_time, other.event_time), std::min(processing_time, other.processing_time),
             std::min(hold, other.hold)};
  }
};

/// Why an entry is asked to move the bulk of its state to pages.
enum class PageOut : std::uint8_t {
  kEviction,    ///< It leaves memory, and all that is not in pages will be read back for its next element.
  kCheckpoint,  ///< It stays in memory, and all that is not in pages will be written again after its next change.
};

/// All the state of one key.
class KeyEntry {
 public:
  /// Without `pages`, all of its state stays within it.
  explicit KeyEntry(PageStore* pages = nullptr) : pages_(pages) {}

  /// This frees no pages, since the entry may only be leaving memory. An entry frees them as its state is cleared.
  virtual ~KeyEntry() = default;

  /// An empty entry has no pages, and is forgotten.
  virtual bool empty() const = 0;
  virtual Schedule schedule() const = 0;

  /// The memory that it takes, which leaves out its pages.
  virtual std::size_t bytes() const = 0;

  /// Writes all but its pages, and touches none of those.
  virtual void encode(Encoder& out) const = 0;

  /// Starts loading what the next element is likely to touch.
  virtual void prefetch() const {}

  /// The host calls this just before it encodes an entry that has changed. It may write pages and free others, after
  /// which every earlier encoding of the entry is out of date.
  virtual void page_out(PageOut) {}
  virtual void visit_pages(const PageVisitor&) const {}

  PageStore* pages() const { return pages_; }

  /// Notes that a part of it has grown by `added`, to `resident` bytes. Returns whether that part must now be paged
  /// out.
  bool note_growth(std::size_t added, std::size_t resident) {
    if (pages_ == nullptr) return false;
    growth_ += added;
    const bool task_is_full = pages_->note_growth(added);
    const PageStore::Limits& limits = pages_->limits();
    return resident >= (task_is_full ? limits.page_bytes / 4 : limits.cell_bytes);
  }

  /// Notes that a part of it has gone to pages.
  void note_release(std::size_t bytes) {
    growth_ -= std::min(bytes, growth_);
    if (pages_ != nullptr) pages_->note_release(bytes);
  }

  /// How much its large parts have grown since the last call. That may be far more than the input that caused it.
  std::size_t take_growth() { return std::exchange(growth_, 0); }

 private:
  PageStore* pages_;
  std::size_t growth_ = 0;
};

/// The keys of a step whose input is pairs.
class KeyCodec {
 public:
  virtual ~KeyCodec() = default;
  void hash_keys(Values& pairs, std::uint64_t* hashes) const { hash_pairs(pairs.at(0), pairs.size(), hashes); }
  virtual void hash_pairs(const void* pairs, std::size_t count, std::uint64_t* hashes) const = 0;
  virtual bool have_same_key(const void* pair, const void* other) const = 0;

  /// Sets each of `firsts` to an earlier row with the same key, if one comes to hand, or else to its own row.
  virtual void find_repeats(Values& pairs, const std::uint64_t* hashes, std::uint32_t* firsts) const = 0;

  virtual void encode_key(Values& pairs, std::size_t row, Encoder& out) const = 0;
  virtual CoderTree key_coder() const = 0;
  virtual void print_key(const void* pair, detail::Printer& out) const = 0;
};

template <class K, class V>
class TypedKeyCodec final : public KeyCodec {
 public:
  void hash_pairs(const void* pairs, std::size_t count, std::uint64_t* hashes) const override {
    // The text of a key that has waited in a log or a queue is no longer in the cache.
    constexpr std::size_t kAhead = 12;
    const auto* const all = static_cast<const KV<K, V>*>(pairs);
    for (std::size_t row = 0; row < count; ++row) {
      if (row + kAhead < count) detail::prefetch_owned(all[row + kAhead].key);
      hashes[row] = detail::hash_value(all[row].key);
    }
  }
  bool have_same_key(const void* pair, const void* other) const override {
    return detail::values_equal(static_cast<const KV<K, V>*>(pair)->key, static_cast<const KV<K, V>*>(other)->key);
  }
  void find_repeats(Values& pairs, const std::uint64_t* hashes, std::uint32_t* firsts) const override {
    const std::span<KV<K, V>> all = pairs.as<KV<K, V>>();
    std::array<std::uint32_t, 1024> by_hash;  // NOLINT(*-member-init): a small batch uses and clears only a part.
    const std::size_t slots = std::min(by_hash.size(), std::bit_ceil(4 * all.size()));
    std::fill_n(by_hash.begin(), slots, 0);
    for (std::uint32_t row = 0; row < all.size(); ++row) {
      std::uint32_t& first = by_hash[hashes[row] & (slots - 1)];
      if (hashes[first] != hashes[row] || !detail::values_equal(all[first].key, all[row].key)) first = row;
      firsts[row] = first;
    }
  }

  void encode_key(Values& pairs, std::size_t row, Encoder& out) const override {
    millrace::encode(pairs.as<KV<K, V>>()[row].key, out);
  }
  CoderTree key_coder() const override { return coder_tree<K>(); }
  [[gnu::cold]] void print_key(const void* pair, detail::Printer& out) const override {
    detail::print(static_cast<const KV<K, V>*>(pair)->key, out);
  }
};

class KeyedOperator : public ElementwiseOperator {
 public:
  using ElementwiseOperator::ElementwiseOperator;

  /// Does all that is due. At the last watermark, that leaves the entry empty.
  virtual void wake(KeyState state) = 0;

  /// Called once for each key of a batch, after the batch.
  virtual void after_batch(KeyState) {}
};

/// The logic of a keyed step, whose `create` makes a `KeyedOperator`. Thread-safe.
class KeyedLogic : public OperatorFactory {
 public:
  virtual const KeyCodec& keys() const = 0;
  virtual Schemas schemas() const = 0;

  /// Whether waking an entry can do anything but free it.
  virtual bool has_timers() const = 0;

  /// Whether a user's code sets timers by the clock.
  virtual bool has_processing_timers() const { return false; }

  /// `pages` are those of the key's group. A host that has none keeps each entry whole.
  virtual std::unique_ptr<KeyEntry> create_entry(PageStore* pages = nullptr) const = 0;

  /// Pages whose values have evolved are converted to new ones. The old ones are not freed.
  virtual std::unique_ptr<KeyEntry> decode_entry(Decoder& in, const Evolutions& evolutions,
                                                 PageStore* pages = nullptr) const = 0;
};

}  // namespace millrace::stage
