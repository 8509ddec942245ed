#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "stage/record_merger.h"
#include "stage/record_page.h"

namespace millrace::stage {

/// A sorted run of records, with at most one for each key. It is a tree of three levels: the records are in leaves, a
/// block of leaves is listed in an index page, and the blocks are listed here. Pages never change, so an edit writes
/// new ones and frees the old.
class PageRun {
 public:
  struct Block {
    std::string first{};
    std::string last{};
    PageId index = 0;
    std::uint64_t records = 0;
    std::uint64_t bytes = 0;
  };

  PageRun(PageStore& store, const KeyOrder& order) : store_(&store), order_(order) {}
  PageRun(PageStore& store, const KeyOrder& order, Decoder& in);

  PageStore& store() const { return *store_; }
  const KeyOrder& order() const { return order_; }
  const std::vector<Block>& blocks() const { return blocks_; }
  bool empty() const { return blocks_.empty(); }
  std::uint64_t records() const { return records_; }
  std::uint64_t stored_bytes() const { return stored_bytes_; }

  /// Whether `key` lies between its first and last keys.
  bool spans(std::string_view key) const;

  /// The key's record, whose views are into `leaf`. `hash` is of the key's bytes.
  std::optional<Record> find(std::string_view key, std::uint64_t hash, RecordPage& leaf) const;

  /// The keys of `blocks` must follow all that it has.
  void append(std::vector<Block> blocks) { replace(blocks_.size(), blocks_.size(), std::move(blocks)); }

  /// Removes the records between the bounds, and frees their leaves, but for those that have `moved` to another run.
  void cut(const KeyBound& from, const KeyBound& to, const std::set<PageId>& moved = {});

  std::size_t bytes() const;
  void encode(Encoder& out) const;
  void visit_pages(const PageVisitor& visit) const;

  /// While a merge is under way, this is how many of the next runs are being merged into this one. Records move from
  /// their fronts to its end, so it has none of their keys.
  std::size_t merge_inputs = 0;

 private:
  void replace(std::size_t first, std::size_t end, std::vector<Block> blocks);

  PageStore* store_;
  KeyOrder order_;
  std::vector<Block> blocks_;
  std::uint64_t records_ = 0;
  std::uint64_t stored_bytes_ = 0;
  std::size_t key_bytes_ = 0;
};

/// Makes blocks of records and whole leaves, which are given in order.
class BlockWriter {
 public:
  BlockWriter(PageStore& store, const KeyOrder& order);

  /// Whether a leaf is full enough to be worth keeping as it is.
  bool is_full(const Leaf& leaf) const { return 2 * leaf.bytes >= leaf_bytes_; }

  void add(const Record& record);
  void add(const Leaf& leaf);
  std::vector<PageRun::Block> finish() &&;

 private:
  void finish_leaf();
  void list(const Leaf& leaf);
  void finish_block();

  PageStore& store_;
  bool has_filters_;
  std::size_t leaf_bytes_;
  RecordPageWriter leaf_;
  bool has_tombstones_ = false;
  Encoder description_;
  RecordPageWriter index_;
  PageRun::Block block_;
  std::vector<PageRun::Block> blocks_;
};

/// Reads a run, which must not change meanwhile. The key at the edge of a block or leaf is known from the level above,
/// so a page is read only once the cursor has to look inside it.
class RunCursor final : public RecordSource {
 public:
  /// `reuse` is that of the leaves.
  RunCursor(const PageRun& run, const KeyBound& from, Direction direction, PageStore::Reuse reuse);

  bool done() const override { return block_ >= run_.blocks().size(); }
  std::string_view key() const override { return key_; }
  Record record() override;
  void advance() override;
  std::optional<Leaf> whole_leaf() override;
  void skip_leaf() override;

 private:
  /// Positions are unsigned, so the one before the first is out of range, as the one after the last is.
  void step(std::size_t& position) const { position = is_forward_ ? position + 1 : position - 1; }
  std::size_t edge_of(const RecordPage& page) const { return is_forward_ ? 0 : page.size() - 1; }

  void seek(const KeyBound& from);
  void load_index();
  void load_leaf();
  void enter_block();
  void enter_leaf();

  const PageRun& run_;
  bool is_forward_;
  PageStore::Reuse reuse_;
  std::size_t block_ = 0;
  RecordPage index_;
  std::size_t leaf_ = 0;
  RecordPage records_;
  std::size_t record_ = 0;
  std::string_view key_;
};

}  // namespace millrace::stage
