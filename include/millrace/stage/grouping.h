#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "millrace/stage/key_table.h"
#include "millrace/stage/keyed.h"
#include "millrace/stage/outlet.h"
#include "millrace/stage/paged_list.h"

// The typed side of a GroupByKey step, as the engine sees it. The step's input is pairs; it either gathers each key's
// values or, after a partial combine, merges them.
namespace millrace::stage {

/// Pairs that have been put side by side by key.
struct RowGroups {
  std::span<void*> rows;                ///< Each points at a pair.
  std::span<const std::uint32_t> ends;  ///< Where in `rows` each key ends.
};

/// The keys of one window of one key group.
class GroupTable {
 public:
  virtual ~GroupTable() = default;

  /// Moves in `rows` of `pairs`. `hashes` has one entry for every row of `pairs`.
  virtual void add(Values& pairs, std::span<const std::uint32_t> rows, const std::uint64_t* hashes) = 0;

  virtual std::size_t bytes() const = 0;
  virtual const KeyIndex& index() const = 0;

  /// Starts loading the beginning of its contents, which is all of a small table.
  virtual void prefetch() const = 0;

  /// These start the loads that adding to a key needs, after that of its slot in the index. Each pays only once the one
  /// before it has arrived.
  virtual void prefetch_entry(std::uint64_t hash) const = 0;
  virtual void prefetch_values(std::uint64_t hash) const = 0;

  virtual std::size_t size() const = 0;

  /// If the step merges values, the entries are pairs of its input's type, and lie end to end from here.
  virtual void* pairs() = 0;

  virtual void encode_key(std::size_t entry, Encoder& out) const = 0;
  virtual std::size_t value_count(std::size_t entry) const = 0;
  virtual void encode_value(std::size_t entry, std::size_t value, Encoder& out) const = 0;

  /// Emits each key's result. The table must be cleared before it is used again.
  virtual void emit(Outlet& out) = 0;
  virtual void clear() = 0;

  /// Destroys up to `count` values, so that a large table can be freed in steps, and returns whether any are left.
  /// After this, the table can only be destroyed.
  virtual bool destroy_some(std::size_t count) = 0;
};

/// The encoded values of a key that is too large for memory. Thread-safe.
class EncodedPages {
 public:
  virtual ~EncodedPages() = default;
  virtual std::size_t page_count() const = 0;
  virtual std::size_t value_count() const = 0;

  /// Returns the number of values on the page.
  virtual std::size_t read(std::size_t page, std::string& bytes) const = 0;
};

/// One key's values or accumulator in one window, in a grouping with triggers.
class PaneContents {
 public:
  virtual ~PaneContents() = default;
  virtual std::size_t bytes() const = 0;

  /// `encode` writes this many values, which are those in memory.
  virtual std::size_t count() const = 0;
  virtual void encode(Encoder& out) const = 0;

  /// The other values. It is null if there are none, as for an accumulator.
  virtual const PagedList* paged() const { return nullptr; }
  virtual void page_out(PageOut, KeyEntry&) {}
};

/// Used by one thread at a time, and outlives its tables.
class Grouper {
 public:
  virtual ~Grouper() = default;
  virtual std::unique_ptr<GroupTable> make_table() = 0;

  /// Emits the result for each key. It may move from the pairs, and reorder a key's rows.
  virtual void emit_groups(const RowGroups& groups, Outlet& out) = 0;

  /// Emits the result for a key that was spilled, given `count` encoded values, or pages of them.
  virtual void emit_stored(std::string_view key, std::string_view values, std::size_t count, Outlet& out) = 0;
  virtual void emit_paged(std::string_view key, std::shared_ptr<const EncodedPages> pages, Outlet& out) = 0;

  /// Replaces `count` encoded accumulators by one. It is called only if the step merges values.
  virtual void merge_stored(std::string& values, std::size_t count) = 0;

  // Contents are null while there are none. `entry` is the one that they are part of.
  virtual void add_to_pane(std::unique_ptr<PaneContents>& contents, Values& pairs, std::size_t row,
                           KeyEntry& entry) = 0;
  virtual void merge_panes(std::unique_ptr<PaneContents>& into, std::unique_ptr<PaneContents> other,
                           KeyEntry& entry) = 0;
  virtual void emit_pane(std::string_view key, std::unique_ptr<PaneContents>& contents, bool keep, Outlet& out) = 0;
};

/// Does `Grouper::emit_pane` for contents that have pages.
void emit_paged_pane(Grouper& grouper, std::string_view key, std::unique_ptr<PaneContents>& contents, bool keep,
                     Outlet& out);

/// The logic of a GroupByKey step.
class GroupingLogic {
 public:
  virtual ~GroupingLogic() = default;
  virtual const KeyCodec& keys() const = 0;
  virtual CoderTree value_coder() const = 0;
  virtual std::unique_ptr<PaneContents> decode_contents(Decoder& in, std::size_t count,
                                                        std::unique_ptr<PagedList> paged) const = 0;
  virtual std::unique_ptr<Grouper> make_grouper() const = 0;

  /// Whether a key takes no more room as values are added, so that its table is worth keeping in memory.
  virtual bool merges_values() const = 0;

  virtual void encode_value(Values& pairs, std::size_t row, Encoder& out) const = 0;
};

}  // namespace millrace::stage
