#include "millrace/stage/sorted_pages.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <span>
#include <utility>

#include "millrace/base/hash.h"
#include "stage/evolve_items.h"
#include "stage/page_run.h"

namespace millrace::stage {
namespace {

using Changes = SortedPages::Changes;

/// Cutting a range out of the runs rewrites a few pages of each. It costs about as much as this many tombstones.
constexpr std::size_t kTombstonesPerCut = 32;

Record record_of(const Changes::value_type& change) { return {change.first, change.second}; }

std::size_t resident_bytes(const Record& change) {
  const auto heap_bytes = [](std::size_t size) {
    return size < sizeof(std::string) / 2 ? 0 : detail::block_size(size);
  };
  return sizeof(Changes::value_type) + detail::kNodeOverhead + heap_bytes(change.key.size()) +
         heap_bytes(change.value.value_or("").size());
}

/// The first change that does not precede `bound`.
template <class Map>
auto change_at(Map& changes, const KeyBound& bound) {
  using enum KeyBound::Side;
  if (bound.side == kStart) return changes.begin();
  if (bound.side == kEnd) return changes.end();
  return bound.side == kBefore ? changes.lower_bound(bound.key) : changes.upper_bound(bound.key);
}

template <class Iterator>
class ChangeSource final : public RecordSource {
 public:
  ChangeSource(const Iterator& next, const Iterator& end) : next_(next), end_(end) {}

  bool done() const override { return next_ == end_; }
  std::string_view key() const override { return next_->first; }
  Record record() override { return record_of(*next_); }
  void advance() override { ++next_; }

 private:
  Iterator next_;
  Iterator end_;
};

template <class Iterator>
std::unique_ptr<RecordSource> read_changes(const Iterator& next, const Iterator& end) {
  return std::make_unique<ChangeSource<Iterator>>(next, end);
}

}  // namespace

KeyOrder KeyOrder::bytewise() {
  return {[](std::string_view a, std::string_view b) { return std::clamp(a.compare(b), -1, 1); }, true};
}

SortedPages::Cursor::Cursor(SortedPages& map, const KeyBound& from, Direction direction)
    : map_(map), direction_(direction) {
  seek(from);
}

SortedPages::Cursor::~Cursor() = default;

void SortedPages::Cursor::seek(const KeyBound& from) {
  merger_ = map_.read_from(from, direction_);
  version_ = map_.version_;
  skip_tombstones();
}

void SortedPages::Cursor::advance() {
  ++steps_;
  if (version_ != map_.version_)
    return seek(direction_ == Direction::kForward ? KeyBound::after(key()) : KeyBound::before(key()));
  merger_->advance();
  skip_tombstones();
}

// A map that is used as a queue would otherwise pass all its erased keys again to reach each next one.
void SortedPages::Cursor::skip_tombstones() {
  std::size_t skipped = 0;
  std::string first_skipped;
  std::string last_skipped;
  for (; !merger_->done(); merger_->advance()) {
    const Record record = merger_->record();
    if (record.value) {
      item_.assign(record.key).append(*record.value);
      key_size_ = record.key.size();
      break;
    }
    if (skipped++ == 0) first_skipped = record.key;
    last_skipped = record.key;
  }
  if (merger_->done()) merger_.reset();
  if (skipped < kTombstonesPerCut) return;
  if (direction_ == Direction::kBackward) first_skipped.swap(last_skipped);
  map_.cut(KeyBound::before(first_skipped), KeyBound::after(last_skipped));
}

SortedPages::SortedPages(KeyEntry& entry, const KeyOrder& order)
    : entry_(entry), store_(pages_of(entry)), order_(order), changes_(order) {
  tidy_runs();
}

SortedPages::SortedPages(KeyEntry& entry, const KeyOrder& order, Decoder& in) : SortedPages(entry, order) {
  size_ = decode<std::optional<std::uint64_t>>(in);
  in.get_each([&] { runs_.emplace_back(store_, order_, in); });
  std::size_t bytes = 0;
  in.get_each([&] {
    const Record change = decode_record(in);
    changes_.emplace_hint(changes_.end(), change.key, change.value);
    bytes += resident_bytes(change);
    if (change.value) ++changed_values_;
  });
  changes_size_.start_at(bytes);
  tidy_runs();
}

SortedPages::~SortedPages() = default;

void SortedPages::encode(Encoder& out) const {
  millrace::encode(size_, out);
  out.put_count(runs_.size());
  for (const PageRun& run : runs_) run.encode(out);
  out.put_count(changes_.size());
  for (const auto& change : changes_) encode_record(record_of(change), out);
}

std::size_t SortedPages::bytes() const {
  std::size_t total = detail::block_size(sizeof *this) + changes_size_.bytes() + detail::heap_size(first_);
  for (const PageRun& run : runs_) total += run.bytes();
  return total;
}

void SortedPages::visit_pages(const PageVisitor& visit) const {
  for (const PageRun& run : runs_) run.visit_pages(visit);
}

void SortedPages::page_out(PageOut reason) {
  if (reason == PageOut::kEviction && is_worth_paging(entry_, reason, Paging::kSorted, changes_size_.bytes())) flush();
}

// Reading.

bool SortedPages::find(std::string_view key, std::string& item) const {
  std::optional<Record> found;
  RecordPage leaf;
  if (const auto change = changes_.find(key); change != changes_.end()) found = record_of(*change);
  const std::uint64_t hash = detail::hash_bytes(key);
  for (auto run = runs_.rbegin(); !found && run != runs_.rend(); ++run) found = run->find(key, hash, leaf);
  if (!found) return false;
  const Record record = *found;
  if (!record.value) return false;
  item.assign(record.key).append(*record.value);
  return true;
}

bool SortedPages::contains(std::string_view key) const {
  std::string item;
  return find(key, item);
}

std::unique_ptr<RecordMerger> SortedPages::read_from(const KeyBound& from, Direction direction) const {
  auto merger = std::make_unique<RecordMerger>(order_, direction);
  for (const PageRun& run : runs_)
    merger->add(std::make_unique<RunCursor>(run, from, direction, PageStore::Reuse::kPossible));
  const auto start = change_at(changes_, from);
  if (direction == Direction::kForward) {
    merger->add(read_changes(start, changes_.end()));
  } else {
    merger->add(read_changes(std::make_reverse_iterator(start), changes_.rend()));
  }
  return merger;
}

void SortedPages::for_each(const Visit& visit) const {
  for (const auto merger = read_from(KeyBound::start(), Direction::kForward); !merger->done(); merger->advance()) {
    if (const Record record = merger->record(); record.value) visit(record.key, *record.value);
  }
}

bool SortedPages::empty() {
  if (size_) return *size_ == 0;
  return changed_values_ == 0 && first_.empty() && Cursor(*this, KeyBound::start(), Direction::kForward).done();
}

std::string_view SortedPages::first() {
  if (!first_.empty()) return first_;
  if (const Cursor start(*this, KeyBound::start(), Direction::kForward); !start.done()) {
    first_ = start.item();
    first_key_size_ = start.key().size();
  }
  return first_;
}

std::size_t SortedPages::size() {
  if (size_) return *size_;
  std::size_t count = 0;
  for_each([&count](std::string_view, std::string_view) { ++count; });
  size_ = count;
  return count;
}

// Changing.

void SortedPages::load(const std::function<void(const Visit&)>& produce) {
  BlockWriter writer(store_, order_);
  produce([&writer](std::string_view key, std::string_view value) { writer.add(Record{key, value}); });
  runs_.emplace_back(store_, order_).append(std::move(writer).finish());
  tidy_runs();
}

void SortedPages::put(std::string_view key, std::string_view value) {
  if (size_ && !contains(key)) ++*size_;
  record(key, value);
}

void SortedPages::erase(std::string_view key) {
  if (size_) {
    if (!contains(key)) return;
    --*size_;
  }
  record(key, std::nullopt);
}

void SortedPages::record(std::string_view key, std::optional<std::string_view> value) {
  ++version_;
  if (!first_.empty() && !order_(first_key(), key)) first_.clear();
  auto place = changes_.lower_bound(key);
  if (place != changes_.end() && !order_(key, place->first)) place = forget(place);
  if (!value && std::ranges::none_of(runs_, [key](const PageRun& run) { return run.spans(key); })) return;
  changes_.emplace_hint(place, key, value);
  if (value) ++changed_values_;
  if (changes_size_.add(resident_bytes({key, value}), entry_) || changes_size_.bytes() >= flush_bytes_) flush();
}

Changes::iterator SortedPages::forget(Changes::iterator change) {
  changes_size_.remove(resident_bytes(record_of(*change)));
  if (change->second) --changed_values_;
  return changes_.erase(change);
}

void SortedPages::erase_range(const KeyBound& from, const KeyBound& to) {
  if (!first_.empty() && !order_.precedes(first_key(), to)) return;
  std::vector<std::string> first_keys;
  std::size_t count = 0;
  for (Cursor each(*this, from, Direction::kForward); !each.done() && order_.precedes(each.key(), to); each.advance()) {
    if (++count < kTombstonesPerCut) {
      first_keys.emplace_back(each.key());
    } else if (!size_) {
      break;
    }
  }
  if (size_) *size_ -= count;
  if (count >= kTombstonesPerCut) return cut(from, to);
  for (const std::string& key : first_keys) record(key, std::nullopt);
}

void SortedPages::cut(const KeyBound& from, const KeyBound& to) {
  ++version_;
  first_.clear();
  const auto end = change_at(changes_, to);
  for (auto change = change_at(changes_, from); change != end;) change = forget(change);
  for (PageRun& run : runs_) run.cut(from, to);
  tidy_runs();
}

// Merging.

void SortedPages::flush() {
  ++version_;
  BlockWriter writer(store_, order_);
  for (const auto& change : changes_) writer.add(record_of(change));
  changes_.clear();
  changes_size_.clear(entry_);
  changed_values_ = 0;
  runs_.emplace_back(store_, order_).append(std::move(writer).finish());

  // A merge ends before the data that has come since it began amounts to an eighth of it.
  const std::uint64_t budget = 8 * std::max<std::uint64_t>(runs_.back().stored_bytes(), store_.limits().page_bytes / 2);
  start_merge();
  for (std::size_t run = 0; run < runs_.size(); ++run) {
    if (runs_[run].merge_inputs != 0) continue_merge(run, budget);
  }
  tidy_runs();
}

/// A run is merged with all the newer ones once those are three times its size. The oldest is merged once they are as
/// large, which bounds the room that hidden records take. Sizes are compared in records too, as tombstones are small.
void SortedPages::start_merge() {
  std::size_t first_idle = 0;
  for (std::size_t run = 0; run < runs_.size(); ++run) {
    if (runs_[run].merge_inputs != 0) first_idle = run + runs_[run].merge_inputs + 1;
  }
  std::size_t first = runs_.size();
  std::uint64_t newer_bytes = 0;
  std::uint64_t newer_records = 0;
  for (std::size_t next = runs_.size(); next > first_idle; --next) {
    const PageRun& run = runs_[next - 1];
    const std::uint64_t factor = next == 1 ? 1 : 3;
    if (newer_bytes >= factor * run.stored_bytes() || newer_records >= factor * run.records()) first = next - 1;
    newer_bytes += run.stored_bytes();
    newer_records += run.records();
  }
  if (first + 1 >= runs_.size()) return;
  PageRun output(store_, order_);
  output.merge_inputs = runs_.size() - first;
  runs_.insert(runs_.begin() + static_cast<std::ptrdiff_t>(first), std::move(output));
}

void SortedPages::continue_merge(std::size_t output, std::uint64_t budget) {
  const std::span<PageRun> inputs(runs_.begin() + static_cast<std::ptrdiff_t>(output) + 1, runs_[output].merge_inputs);
  RecordMerger merger(order_, Direction::kForward);
  for (const PageRun& run : inputs)
    merger.add(std::make_unique<RunCursor>(run, KeyBound::start(), Direction::kForward, PageStore::Reuse::kUnlikely));

  // A leaf that nothing overlaps moves as it is, so keys that come in order are written only once.
  const bool keeps_tombstones = output != 0;
  BlockWriter writer(store_, order_);
  std::set<PageId> moved;
  for (std::uint64_t work = 0; !merger.done() && work < budget;) {
    const std::optional<Leaf> leaf = merger.whole_leaf();
    if (leaf && writer.is_full(*leaf) && (keeps_tombstones || !leaf->has_tombstones)) {
      writer.add(*leaf);
      moved.insert(leaf->page);
      work += leaf->bytes / 16;
      merger.skip_leaf();
    } else {
      const Record record = merger.record();
      if (record.value || keeps_tombstones) writer.add(record);
      work += RecordPage::kNumberBytes + record.key.size() + record.value.value_or("").size();
      merger.advance();
    }
  }
  runs_[output].append(std::move(writer).finish());

  const std::string next_key(merger.done() ? "" : merger.key());
  const KeyBound merged_up_to = merger.done() ? KeyBound::end() : KeyBound::before(next_key);
  for (PageRun& run : inputs) run.cut(KeyBound::start(), merged_up_to, moved);
}

/// Drops the runs that have become empty, which ends a merge once they are all of its inputs.
void SortedPages::tidy_runs() {
  std::uint64_t stored_bytes = 0;
  for (auto run = runs_.begin(); run != runs_.end(); ++run) {
    const auto inputs = std::span(std::next(run), run->merge_inputs);
    run->merge_inputs -= static_cast<std::size_t>(std::ranges::count_if(inputs, &PageRun::empty));
    stored_bytes += run->stored_bytes();
  }
  std::erase_if(runs_, [](const PageRun& run) { return run.empty() && run.merge_inputs == 0; });
  const PageStore::Limits& limits = store_.limits();
  flush_bytes_ = std::min(std::max<std::size_t>(stored_bytes / 256, 2 * limits.page_bytes), limits.cell_bytes);
}

// Evolution.

void SortedPages::for_each_record(const VisitRecord& visit) const {
  for (const PageRun& run : runs_) {
    for (RunCursor each(run, KeyBound::start(), Direction::kForward, PageStore::Reuse::kUnlikely); !each.done();
         each.advance()) {
      const Record record = each.record();
      visit(record.key, record.value);
    }
  }
  for (const auto& change : changes_) visit(change.first, record_of(change).value);
}

// Each change that made the stored map is made again, oldest first.
void SortedPages::fill_from(const SortedPages& stored, const detail::Evolution& of_container, bool has_values,
                            void (*skip_key)(Decoder&)) {
  const auto convert = [&](std::string_view key, std::string_view value, bool is_erased) {
    const std::string item = evolve_items(of_container, std::string(key).append(value), 1);
    Decoder rest(item);
    skip_key(rest);
    const std::string_view new_key = std::string_view(item).substr(0, item.size() - rest.remaining());
    if (is_erased) {
      erase(new_key);
    } else {
      put(new_key, rest.get_raw(rest.remaining()));
    }
  };

  // Two members of a set may become one if they lose a field. The tombstone of one must not then erase the other, so
  // tombstones are applied first, by their bytes.
  if (!has_values && !of_container.lost_fields().empty()) {
    SortedPages members(entry_, KeyOrder::bytewise());
    stored.for_each_record(
        [&members](std::string_view key, std::optional<std::string_view> value) { members.record(key, value); });
    members.for_each([&](std::string_view key, std::string_view value) { convert(key, value, false); });
    return members.clear();
  }

  // Only a whole item can be converted, so a tombstone borrows a value. One before the first has nothing to erase.
  std::optional<std::string> any_value;
  stored.for_each_record([&](std::string_view key, std::optional<std::string_view> value) {
    if (value && !any_value) any_value = *value;
    if (any_value) convert(key, value.value_or(*any_value), !value);
  });
}

}  // namespace millrace::stage
