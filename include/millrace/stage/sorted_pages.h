#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "millrace/stage/paging.h"

namespace millrace::stage {

/// A place between keys.
struct KeyBound {
  enum class Side : std::uint8_t { kStart, kBefore, kAfter, kEnd };

  static KeyBound start() { return {Side::kStart, {}}; }
  static KeyBound before(std::string_view key) { return {Side::kBefore, key}; }
  static KeyBound after(std::string_view key) { return {Side::kAfter, key}; }
  static KeyBound end() { return {Side::kEnd, {}}; }

  Side side;
  std::string_view key;
};

/// The order of encoded keys.
struct KeyOrder {
  using is_transparent = void;

  static KeyOrder bytewise();

  bool operator()(std::string_view a, std::string_view b) const { return compare(a, b) < 0; }

  bool precedes(std::string_view key, const KeyBound& bound) const {
    using enum KeyBound::Side;
    if (bound.side == kStart || bound.side == kEnd) return bound.side == kEnd;
    return compare(key, bound.key) < (bound.side == kAfter ? 1 : 0);
  }

  /// Returns -1, 0 or 1.
  int (*compare)(std::string_view a, std::string_view b) = nullptr;

  /// Whether keys that compare equal have the same bytes, so that they can be found by their hashes.
  bool is_exact = false;
};

enum class Direction : std::uint8_t { kForward, kBackward };

class PageRun;
class RecordMerger;

/// A sorted map of encoded keys to encoded values, in pages. It is a small log-structured merge tree: recent changes
/// are in memory, over a few sorted runs in which the newest record of a key counts. An erased key has a tombstone,
/// while an erased range is cut out of every run at once.
///
/// The recent changes are encoded with the entry, so they are kept to about 1/256 of the whole. That also keeps the
/// number of runs, and how often a record is rewritten, from growing with the map. Each time that they are written as
/// a run, the merges that are under way go on by a few times as much, so that no call waits for a whole merge.
class SortedPages {
 public:
  /// Reads in order. It may be used while the map changes, and then goes on from the key that it is at.
  class Cursor {
   public:
    /// It starts at the first key that lies beyond `from` in its direction.
    Cursor(SortedPages& map, const KeyBound& from, Direction direction);
    Cursor(const Cursor&) = delete;
    Cursor& operator=(const Cursor&) = delete;
    ~Cursor();

    bool done() const { return !merger_; }
    void advance();

    /// The key and then the value.
    std::string_view item() const { return item_; }
    std::string_view key() const { return item().substr(0, key_size_); }
    std::string_view value() const { return item().substr(key_size_); }

    Direction direction() const { return direction_; }
    std::uint64_t steps() const { return steps_; }

   private:
    void seek(const KeyBound& from);
    void skip_tombstones();

    SortedPages& map_;
    Direction direction_;
    std::unique_ptr<RecordMerger> merger_;
    std::uint64_t version_ = 0;  // The map's, when the merger was made.
    std::uint64_t steps_ = 0;
    std::string item_;
    std::size_t key_size_ = 0;
  };

  using Visit = std::function<void(std::string_view key, std::string_view value)>;

  SortedPages(KeyEntry& entry, const KeyOrder& order);
  SortedPages(KeyEntry& entry, const KeyOrder& order, Decoder& in);
  SortedPages(const SortedPages&) = delete;
  SortedPages& operator=(const SortedPages&) = delete;
  ~SortedPages();

  PageStore& store() const { return store_; }

  /// Fills a new map with all that `produce` gives to its argument, which must be in order.
  void load(const std::function<void(const Visit&)>& produce);

  void put(std::string_view key, std::string_view value);
  void erase(std::string_view key);
  void erase_range(const KeyBound& from, const KeyBound& to);
  void clear() { cut(KeyBound::start(), KeyBound::end()); }

  /// If the key is present, this sets `item` to it and then its value.
  bool find(std::string_view key, std::string& item) const;
  bool contains(std::string_view key) const;

  // Like a cursor, these three may free the pages of erased keys.
  bool empty();

  /// The first key and then its value, which last until the next change. It is empty if the map is.
  std::string_view first();

  /// The first call counts the keys. From then on the count is kept, which costs a look-up for each change.
  std::size_t size();

  /// Unlike a cursor, this changes nothing.
  void for_each(const Visit& visit) const;

  /// Fills a new map from one whose items are of an earlier form of their type, and so perhaps in another order.
  /// `skip_key` reads past a key of the present form.
  void fill_from(const SortedPages& stored, const detail::Evolution& of_container, bool has_values,
                 void (*skip_key)(Decoder& item));

  void page_out(PageOut reason);
  std::size_t bytes() const;
  void encode(Encoder& out) const;
  void visit_pages(const PageVisitor& visit) const;

  /// A key with no value is a tombstone.
  using Changes = std::map<std::string, std::optional<std::string>, KeyOrder>;

 private:
  using VisitRecord = std::function<void(std::string_view key, std::optional<std::string_view> value)>;

  std::string_view first_key() const { return std::string_view(first_).substr(0, first_key_size_); }
  void record(std::string_view key, std::optional<std::string_view> value);
  Changes::iterator forget(Changes::iterator change);
  void cut(const KeyBound& from, const KeyBound& to);
  std::unique_ptr<RecordMerger> read_from(const KeyBound& from, Direction direction) const;
  void for_each_record(const VisitRecord& visit) const;

  void flush();
  void start_merge();
  void continue_merge(std::size_t output, std::uint64_t budget);
  void tidy_runs();

  KeyEntry& entry_;
  PageStore& store_;
  KeyOrder order_;
  Changes changes_;
  ResidentSize changes_size_;
  std::size_t changed_values_ = 0;  // How many of the changes are not tombstones.
  std::vector<PageRun> runs_;       // The oldest comes first.
  std::size_t flush_bytes_ = 0;     // The changes become a run at this size.
  std::optional<std::uint64_t> size_;
  std::uint64_t version_ = 0;

  // A step that keeps a queue asks for its first item for each element, and a search would read every run.
  std::string first_;  // It is empty while it is not known.
  std::size_t first_key_size_ = 0;
};

}  // namespace millrace::stage
