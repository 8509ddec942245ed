#include "inspect/paged_map.h"

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

namespace millrace::inspect {
namespace {

/// Calls every two keys equal. Reading a run from its start, or listing its pages, needs no better order.
constexpr stage::KeyOrder kAnyOrder{[](std::string_view, std::string_view) { return 0; }};

class ListedRecords final : public stage::RecordSource {
 public:
  explicit ListedRecords(std::span<const stage::Record> records) : rest_(records) {}

  bool done() const override { return rest_.empty(); }
  std::string_view key() const override { return rest_.front().key; }
  stage::Record record() override { return rest_.front(); }
  void advance() override { rest_ = rest_.subspan(1); }

 private:
  std::span<const stage::Record> rest_;
};

/// Gives another source's records as they are, but answers `key()` with a sort key, which compares as bytes.
class SortKeyedRecords final : public stage::RecordSource {
 public:
  SortKeyedRecords(std::unique_ptr<RecordSource> source, const ValueType& key_type)
      : source_(std::move(source)), key_type_(key_type) {
    make_sort_key();
  }

  bool done() const override { return source_->done(); }
  std::string_view key() const override { return sort_key_.bytes(); }
  stage::Record record() override { return source_->record(); }
  void advance() override {
    source_->advance();
    make_sort_key();
  }

 private:
  void make_sort_key() {
    if (done()) return;
    sort_key_.clear();
    Decoder key(source_->key());
    key_type_.write_sort_key(key, sort_key_);
    key.expect_end();
  }

  std::unique_ptr<RecordSource> source_;
  const ValueType& key_type_;
  Encoder sort_key_;
};

}  // namespace

PagedMap::PagedMap(stage::PageStore& store, Decoder& in) : store_(store) {
  [[maybe_unused]] const auto size = decode<std::optional<std::uint64_t>>(in);
  in.get_each([&] { runs_.emplace_back(store, kAnyOrder, in); });
  in.get_each([&] { changes_.push_back(stage::decode_record(in)); });
}

/// The oldest comes first.
PagedMap::Sources PagedMap::open_sources(const ValueType& key_type) const {
  Sources sources;
  for (const stage::PageRun& run : runs_) {
    sources.push_back(std::make_unique<stage::RunCursor>(run, stage::KeyBound::start(), stage::Direction::kForward,
                                                         stage::PageStore::Reuse::kUnlikely));
  }
  sources.push_back(std::make_unique<ListedRecords>(changes_));
  for (auto& source : sources) source = std::make_unique<SortKeyedRecords>(std::move(source), key_type);
  return sources;
}

bool PagedMap::is_in_order(const ValueType& key_type) const {
  std::string previous;
  for (const auto& source : open_sources(key_type)) {
    while (!source->done()) {
      previous = source->key();
      source->advance();
      if (!source->done() && source->key() <= previous) return false;
    }
  }
  return true;
}

void PagedMap::for_each(const ValueType& key_type, const Visit& visit) const {
  if (!is_in_order(key_type)) return sort_and_visit(key_type, visit);
  stage::RecordMerger merger(stage::KeyOrder::bytewise(), stage::Direction::kForward);
  for (auto& source : open_sources(key_type)) merger.add(std::move(source));
  for (; !merger.done(); merger.advance()) {
    if (const stage::Record record = merger.record(); record.value) visit(record.key, *record.value);
  }
}

// Each change that made the stored map is made again, oldest first, to a map that goes by sort keys.
void PagedMap::sort_and_visit(const ValueType& key_type, const Visit& visit) const {
  PageOwner owner(store_);
  stage::SortedPages sorted(owner, stage::KeyOrder::bytewise());
  Encoder item;
  for (const auto& source : open_sources(key_type)) {
    for (; !source->done(); source->advance()) {
      const stage::Record record = source->record();
      if (!record.value) {
        sorted.erase(source->key());
        continue;
      }
      item.clear();
      item.put_sized(record.key);
      item.put_raw(*record.value);
      sorted.put(source->key(), item.bytes());
    }
  }
  sorted.for_each([&visit](std::string_view /*sort_key*/, std::string_view bytes) {
    Decoder in(bytes);
    const std::string_view key = in.get_sized();
    visit(key, in.get_raw(in.remaining()));
  });
  sorted.clear();
}

void PagedMap::visit_pages(const stage::PageVisitor& visit) const {
  for (const stage::PageRun& run : runs_) run.visit_pages(visit);
}

}  // namespace millrace::inspect
