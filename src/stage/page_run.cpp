#include "stage/page_run.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "millrace/base/error.h"
#include "millrace/base/hash.h"

namespace millrace::stage {
namespace {

using Reuse = PageStore::Reuse;

// A filter has 8 bytes for every 5 keys. A key sets 5 bits in one such word, and about one absent key in a hundred
// passes.
constexpr std::size_t kFilterWordBytes = 8;
constexpr std::size_t kKeysPerLeafFilterWord = 5;

/// Calls `visit` with the byte and the mask of each of a key's bits.
template <class Visit>
void for_each_filter_bit(std::uint64_t hash, std::size_t filter_bytes, const Visit& visit) {
  const std::size_t word = ((hash >> 32U) * (filter_bytes / kFilterWordBytes)) >> 32U;
  for (int i = 0; i < 5; ++i, hash >>= 6U) visit((word * kFilterWordBytes) + ((hash >> 3U) & 7U), 1U << (hash & 7U));
}

bool may_contain(std::string_view filter, std::uint64_t hash) {
  if (filter.empty()) return true;
  bool has_all = true;
  for_each_filter_bit(hash, filter.size(), [&](std::size_t byte, unsigned mask) {
    has_all = has_all && (static_cast<unsigned char>(filter[byte]) & mask) != 0;
  });
  return has_all;
}

std::string make_filter(const RecordPageWriter& leaf) {
  std::string filter(((leaf.size() / kKeysPerLeafFilterWord) + 1) * kFilterWordBytes, '\0');
  for (std::size_t i = 0; i < leaf.size(); ++i) {
    for_each_filter_bit(detail::hash_bytes(leaf.key(i)), filter.size(), [&filter](std::size_t byte, unsigned mask) {
      filter[byte] = static_cast<char>(static_cast<unsigned char>(filter[byte]) | mask);
    });
  }
  return filter;
}

/// How many blocks have an `edge` that precedes `bound`.
std::size_t rank_of(const PageRun& run, std::string PageRun::Block::* edge, const KeyBound& bound) {
  const auto precedes = [&](const PageRun::Block& block) { return run.order().precedes(block.*edge, bound); };
  return static_cast<std::size_t>(std::ranges::partition_point(run.blocks(), precedes) - run.blocks().begin());
}

}  // namespace

PageRun::PageRun(PageStore& store, const KeyOrder& order, Decoder& in)
    : merge_inputs(in.get_varint()), store_(&store), order_(order) {
  append(decode<std::vector<Block>>(in));
}

void PageRun::encode(Encoder& out) const {
  out.put_varint(merge_inputs);
  millrace::encode(blocks_, out);
}

std::size_t PageRun::bytes() const { return sizeof *this + (blocks_.capacity() * sizeof(Block)) + key_bytes_; }

void PageRun::replace(std::size_t first, std::size_t end, std::vector<Block> blocks) {
  const auto start = blocks_.begin() + static_cast<std::ptrdiff_t>(first);
  const auto stop = blocks_.begin() + static_cast<std::ptrdiff_t>(end);
  for (auto block = start; block != stop; ++block) {
    records_ -= block->records;
    stored_bytes_ -= block->bytes;
    key_bytes_ -= block->first.size() + block->last.size();
  }
  for (const Block& block : blocks) {
    records_ += block.records;
    stored_bytes_ += block.bytes;
    key_bytes_ += block.first.size() + block.last.size();
  }
  // One block mostly takes the place of another, and the rest then need not be shifted.
  if (blocks.size() == end - first) {
    std::ranges::move(blocks, start);
  } else {
    blocks_.insert(blocks_.erase(start, stop), std::make_move_iterator(blocks.begin()),
                   std::make_move_iterator(blocks.end()));
  }
}

bool PageRun::spans(std::string_view key) const {
  return !empty() && !order_(blocks_.back().last, key) && !order_(key, blocks_.front().first);
}

std::optional<Record> PageRun::find(std::string_view key, std::uint64_t hash, RecordPage& leaf) const {
  const KeyBound bound = KeyBound::before(key);
  const std::size_t block = rank_of(*this, &Block::last, bound);
  if (block == blocks_.size() || order_(key, blocks_[block].first)) return std::nullopt;
  const RecordPage index(store_->read(blocks_[block].index, Reuse::kLikely));
  const Leaf listed = Leaf::of(index.record(index.rank(bound, order_)));
  if (!may_contain(listed.filter, hash) || order_(key, listed.first)) return std::nullopt;
  leaf = RecordPage(store_->read(listed.page, Reuse::kPossible));
  const Record record = leaf.record(leaf.rank(bound, order_));
  if (order_(key, record.key)) return std::nullopt;
  return record;
}

void PageRun::cut(const KeyBound& from, const KeyBound& to, const std::set<PageId>& moved) {
  if (const RunCursor next(*this, from, Direction::kForward, Reuse::kPossible);
      next.done() || !order_.precedes(next.key(), to))
    return;
  const auto is_cut = [&](std::string_view key) { return !order_.precedes(key, from) && order_.precedes(key, to); };
  const std::size_t first = rank_of(*this, &Block::last, from);
  const std::size_t end = rank_of(*this, &Block::first, to);
  BlockWriter kept(*store_, order_);
  for (std::size_t block = first; block < end; ++block) {
    const RecordPage index(store_->read(blocks_[block].index, Reuse::kUnlikely));
    for (std::size_t i = 0; i < index.size(); ++i) {
      const Leaf leaf = Leaf::of(index.record(i));
      if (order_.precedes(leaf.last, from) || !order_.precedes(leaf.first, to)) {
        kept.add(leaf);
        continue;
      }
      if (!is_cut(leaf.first) || !is_cut(leaf.last)) {
        const RecordPage records(store_->read(leaf.page, Reuse::kUnlikely));
        for (std::size_t at = 0, stop = records.rank(from, order_); at < stop; ++at) kept.add(records.record(at));
        for (std::size_t at = records.rank(to, order_); at < records.size(); ++at) kept.add(records.record(at));
      }
      if (!moved.contains(leaf.page)) store_->free(leaf.page);
    }
    store_->free(blocks_[block].index);
  }
  replace(first, end, std::move(kept).finish());
}

// Every page is visited when a job resumes, which is when a user's `operator<` may have changed.
void PageRun::visit_pages(const PageVisitor& visit) const {
  std::optional<std::string> previous;
  for (const Block& block : blocks_) {
    visit(block.index);
    const RecordPage index(store_->read(block.index, Reuse::kUnlikely));
    for (std::size_t i = 0; i < index.size(); ++i) {
      const Leaf leaf = Leaf::of(index.record(i));
      visit(leaf.page);
      if (order_(leaf.last, leaf.first) || (previous && order_(leaf.first, *previous))) {
        throw FatalError(
            "the keys of a large map or set were stored in another order; restore their operator< to what it was");
      }
      previous = leaf.last;
    }
  }
}

BlockWriter::BlockWriter(PageStore& store, const KeyOrder& order)
    : store_(store),
      has_filters_(order.is_exact),
      // A look-up reads a whole leaf, so leaves are smaller than other pages.
      leaf_bytes_(std::min<std::size_t>(store.limits().page_bytes, std::size_t{8} << 10U)) {}

void BlockWriter::add(const Record& record) {
  leaf_.add(record);
  has_tombstones_ = has_tombstones_ || !record.value;
  // Each leaf puts two keys in the index, so long keys need larger leaves.
  if (leaf_.bytes() >= std::max(leaf_bytes_, 8 * record.key.size())) finish_leaf();
}

void BlockWriter::add(const Leaf& leaf) {
  finish_leaf();
  list(leaf);
}

void BlockWriter::finish_leaf() {
  if (leaf_.size() == 0) return;
  const std::size_t bytes = leaf_.bytes();
  const PageId page = leaf_.write(store_);
  const std::string filter = has_filters_ ? make_filter(leaf_) : std::string();
  list({leaf_.key(0), leaf_.key(leaf_.size() - 1), page, leaf_.size(), bytes, has_tombstones_, filter});
  leaf_.clear();
  has_tombstones_ = false;
}

void BlockWriter::list(const Leaf& leaf) {
  // A block ends only when another leaf comes, so one that is cut and written again stays one.
  const std::size_t fewest_leaves = std::max<std::size_t>(leaf_bytes_ / 128, 2);
  if (index_.size() >= fewest_leaves && index_.bytes() >= leaf_bytes_) finish_block();
  if (index_.size() == 0) block_.first = leaf.first;
  block_.records += leaf.records;
  block_.bytes += leaf.bytes;
  description_.clear();
  leaf.encode(description_);
  index_.add({leaf.last, description_.bytes()});
}

void BlockWriter::finish_block() {
  if (index_.size() == 0) return;
  block_.last = index_.key(index_.size() - 1);
  block_.index = index_.write(store_);
  blocks_.push_back(std::exchange(block_, {}));
  index_.clear();
}

std::vector<PageRun::Block> BlockWriter::finish() && {
  finish_leaf();
  finish_block();
  return std::move(blocks_);
}

RunCursor::RunCursor(const PageRun& run, const KeyBound& from, Direction direction, Reuse reuse)
    : run_(run), is_forward_(direction == Direction::kForward), reuse_(reuse) {
  seek(from);
}

void RunCursor::seek(const KeyBound& from) {
  const KeyOrder& order = run_.order();
  const auto is_beyond = [&] { return order.precedes(key_, from) != is_forward_; };
  block_ = is_forward_ ? rank_of(run_, &PageRun::Block::last, from) : rank_of(run_, &PageRun::Block::first, from) - 1;
  enter_block();
  if (done() || is_beyond()) return;

  // The bound lies within the block. This finds the first leaf that ends after it.
  load_index();
  leaf_ = index_.rank(from, order);
  if (!is_forward_ && !order.precedes(Leaf::of(index_.record(leaf_)).first, from)) --leaf_;
  enter_leaf();
  if (is_beyond()) return;

  load_leaf();
  record_ = records_.rank(from, order) - (is_forward_ ? 0 : 1);
  key_ = records_.key(record_);
}

void RunCursor::enter_block() {
  index_ = {};
  records_ = {};
  if (done()) return;
  const PageRun::Block& block = run_.blocks()[block_];
  key_ = is_forward_ ? block.first : block.last;
}

void RunCursor::enter_leaf() {
  records_ = {};
  const Leaf leaf = Leaf::of(index_.record(leaf_));
  key_ = is_forward_ ? leaf.first : leaf.last;
}

void RunCursor::load_index() {
  if (index_.is_loaded()) return;
  const Reuse reuse = reuse_ == Reuse::kUnlikely ? Reuse::kUnlikely : Reuse::kLikely;
  index_ = RecordPage(run_.store().read(run_.blocks()[block_].index, reuse));
  leaf_ = edge_of(index_);
}

void RunCursor::load_leaf() {
  if (records_.is_loaded()) return;
  load_index();
  records_ = RecordPage(run_.store().read(Leaf::of(index_.record(leaf_)).page, reuse_));
  record_ = edge_of(records_);
}

Record RunCursor::record() {
  load_leaf();
  return records_.record(record_);
}

void RunCursor::advance() {
  load_leaf();
  step(record_);
  if (record_ < records_.size()) {
    key_ = records_.key(record_);
  } else {
    skip_leaf();
  }
}

std::optional<Leaf> RunCursor::whole_leaf() {
  if (records_.is_loaded()) return std::nullopt;
  load_index();
  return Leaf::of(index_.record(leaf_));
}

void RunCursor::skip_leaf() {
  step(leaf_);
  if (leaf_ < index_.size()) return enter_leaf();
  step(block_);
  enter_block();
}

}  // namespace millrace::stage
