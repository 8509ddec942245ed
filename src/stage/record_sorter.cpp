#include "millrace/stage/record_sorter.h"

#include <algorithm>
#include <deque>
#include <utility>
#include <vector>

#include "stage/item_pages.h"
#include "stage/record_order.h"

namespace millrace::stage {
namespace {

/// Reads a run of records a page at a time. It must not move, since its record points into it.
class SortedRunReader {
 public:
  explicit SortedRunReader(ItemPages run) : run_(std::move(run)) {}
  SortedRunReader(const SortedRunReader&) = delete;
  SortedRunReader& operator=(const SortedRunReader&) = delete;
  ~SortedRunReader() = default;

  const SortRecord& record() const { return record_; }

  /// Returns false at the end.
  bool advance() {
    if (rest_.remaining() == 0) {
      if (next_page_ == run_.page_count()) return false;
      run_.read(next_page_++, page_);
      rest_ = Decoder(page_);
    }
    record_ = SortRecord::take(rest_);
    return true;
  }

 private:
  ItemPages run_;
  std::size_t next_page_ = 0;
  std::string page_;
  Decoder rest_{{}};
  SortRecord record_{};
};

template <class Visit>
void merge_sorted_runs(std::span<ItemPages> runs, const Visit& visit) {
  const auto comes_later = [](const SortedRunReader* a, const SortedRunReader* b) {
    return a->record().key > b->record().key;
  };
  std::deque<SortedRunReader> readers;
  std::vector<SortedRunReader*> heap;
  for (ItemPages& run : runs) {
    if (readers.emplace_back(std::move(run)).advance()) heap.push_back(&readers.back());
  }
  std::ranges::make_heap(heap, comes_later);
  while (!heap.empty()) {
    std::ranges::pop_heap(heap, comes_later);
    visit(heap.back()->record());
    if (heap.back()->advance()) {
      std::ranges::push_heap(heap, comes_later);
    } else {
      heap.pop_back();
    }
  }
}

}  // namespace

class RecordSorter::Contents {
 public:
  Contents(std::size_t memory_bytes, std::string folder)
      : memory_bytes_(std::max(memory_bytes, kMostRunsMerged * kSmallestPage)),
        page_bytes_(std::min(memory_bytes_ / kMostRunsMerged, kLargestPage)),
        file_(std::move(folder)) {}

  void add(const SortRecord& record) {
    record.append_to(open_block_);
    if (open_block_.size() < page_bytes_) return;
    add_block(std::string(open_block_.bytes()), 0);
    open_block_.clear();
  }

  void add_block(std::string block, std::size_t first) {
    bytes_ += block.capacity();
    list_records(std::string_view(blocks_.emplace_back(std::move(block))).substr(first));
    if (bytes_ + (places_.capacity() * sizeof(RecordPlace)) > memory_bytes_) write_run();
  }

  template <class Visit>
  void drain(const Visit& visit) {
    list_records(open_block_.bytes());
    if (runs_.empty()) {
      drain_memory(visit);
    } else {
      write_run();
      while (runs_.size() > kMostRunsMerged) merge_oldest_runs();
      std::vector<ItemPages> runs = std::exchange(runs_, {});
      merge_sorted_runs(runs, visit);
    }
    open_block_.clear();
  }

  ItemPageWriter page_writer() { return {file_, page_bytes_}; }

 private:
  static constexpr std::size_t kMostRunsMerged = 64;
  static constexpr std::size_t kSmallestPage = 4096;
  static constexpr std::size_t kLargestPage = std::size_t{256} << 10U;

  void list_records(std::string_view block) {
    for (Decoder rest(block); rest.remaining() != 0; SortRecord::take(rest))
      places_.push_back({block.data() + block.size() - rest.remaining()});
  }

  template <class Visit>
  void drain_memory(const Visit& visit) {
    constexpr std::size_t kAhead = 12;
    sort_by_keys(places_);
    for (std::size_t i = 0; i < places_.size(); ++i) {
      if (i + kAhead < places_.size()) {
        __builtin_prefetch(places_[i + kAhead].start);
        __builtin_prefetch(places_[i + kAhead].start + 64);
      }
      visit(places_[i].record());
    }
    places_.clear();
    blocks_.clear();
    bytes_ = 0;
  }

  void write_run() {
    ItemPageWriter run = page_writer();
    drain_memory([&run](const SortRecord& record) { record.append_to(run.next_item()); });
    runs_.push_back(std::move(run).finish());
    places_.shrink_to_fit();
  }

  void merge_oldest_runs() {
    ItemPageWriter run = page_writer();
    merge_sorted_runs(std::span(runs_).first(kMostRunsMerged),
                      [&run](const SortRecord& record) { record.append_to(run.next_item()); });
    runs_.erase(runs_.begin(), runs_.begin() + kMostRunsMerged);
    runs_.push_back(std::move(run).finish());
  }

  std::size_t memory_bytes_;
  std::size_t page_bytes_;
  SpillWriter file_;
  std::vector<ItemPages> runs_;

  // The records that are in memory. The open block's are listed only once it can no longer move.
  std::deque<std::string> blocks_;
  std::size_t bytes_ = 0;
  Encoder open_block_;
  std::vector<RecordPlace> places_;
};

RecordSorter::RecordSorter(std::size_t memory_bytes, std::string folder)
    : contents_(std::make_unique<Contents>(memory_bytes, std::move(folder))) {}
RecordSorter::RecordSorter(RecordSorter&&) noexcept = default;
RecordSorter& RecordSorter::operator=(RecordSorter&&) noexcept = default;
RecordSorter::~RecordSorter() = default;

void RecordSorter::add(const SortRecord& record) { contents_->add(record); }
void RecordSorter::add_block(std::string block, std::size_t first) { contents_->add_block(std::move(block), first); }

void RecordSorter::drain(const std::function<void(std::string_view)>& visit) {
  contents_->drain([&visit](const SortRecord& record) { visit(record.payload); });
}

std::shared_ptr<const EncodedPages> RecordSorter::drain_to_pages() {
  ItemPageWriter pages = contents_->page_writer();
  contents_->drain([&pages](const SortRecord& record) { pages.next_item().put_raw(record.payload); });
  return std::make_shared<const ItemPages>(std::move(pages).finish());
}

}  // namespace millrace::stage
