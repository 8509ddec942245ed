#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <nlohmann/json.hpp>
#include <set>
#include <tuple>

#include "inspect/entry_reader.h"
#include "inspect/key_text.h"
#include "inspect/reports.h"
#include "millrace/base/log.h"

namespace millrace::inspect {
namespace {

/// Adds up the pages that an entry refers to.
class PageCounter final : public EntryVisitor {
 public:
  explicit PageCounter(KeyGroup& group) : group_(group) {}

  std::uint64_t bytes() const { return bytes_; }

  void enter_window(const Window&) override {}
  void visit_trigger(const stage::OpenWindow::Progress&) override {}
  void visit_timer(const StoredTimer&) override {}
  void visit_item(const Cell& cell, Decoder& in) override {
    unwanted_.clear();
    cell.item().write_json(in, unwanted_);
  }
  void visit_list(const Cell&, const stage::PagedList& list) override { list.visit_pages(add_page()); }
  void visit_map(const Cell&, const PagedMap& map) override { map.visit_pages(add_page()); }
  void visit_schedule(const stage::ScheduledPages& schedule) override { schedule.visit_pages(add_page()); }

 private:
  stage::PageVisitor add_page() {
    return [this](stage::PageId id) { bytes_ += group_.pages().read(id, stage::PageStore::Reuse::kUnlikely)->size(); };
  }

  KeyGroup& group_;
  std::uint64_t bytes_ = 0;
  JsonWriter unwanted_;
};

struct KeySize {
  const checkpoint::SavedStep* step = nullptr;
  Window window{};
  std::string key{};
  std::uint64_t bytes = 0;  ///< This includes the pages.
  std::uint64_t page_bytes = 0;
};

/// Keeps the largest keys that it has been offered. Of those that tie, it keeps the first.
class LargestKeys {
 public:
  explicit LargestKeys(std::size_t count) : count_(count) {}

  void offer(const KeySize& key) {
    if (key.bytes == 0 || (keys_.size() == count_ && key.bytes <= keys_.rbegin()->bytes)) return;
    keys_.insert(key);
    if (keys_.size() > count_) keys_.erase(std::prev(keys_.end()));
  }

  auto begin() const { return keys_.begin(); }
  auto end() const { return keys_.end(); }

 private:
  struct LargerFirst {
    bool operator()(const KeySize& a, const KeySize& b) const { return a.bytes > b.bytes; }
  };

  std::size_t count_;
  std::multiset<KeySize, LargerFirst> keys_;
};

void measure_keys(const checkpoint::SavedStep& step, const CoderLayouts& coders, BlobCopier& copier,
                  LargestKeys& largest) {
  const KeyedLayout layout(step, coders);
  bool has_warned = false;
  const auto count_pages = [&](KeyGroup& group) {
    PageCounter pages(group);
    try {
      read_entry(layout, group, pages);
    } catch (const UnknownEncoding& error) {
      if (!std::exchange(has_warned, true)) {
        log(LogLevel::kWarning,
            fmt::format("the sizes in step \"{}\" leave out some pages, since {}", printable(step.name), error.what()));
      }
    }
    return pages.bytes();
  };

  for_each_key_group(copier, step, step.parts, [&](KeyGroup& group) {
    // A grouping may have many records for a key and window, and they come together.
    KeySize present{&step};
    while (group.next()) {
      const state::RecordKey& key = group.record().key();
      if (key.bytes != present.key || key.window != present.window) {
        largest.offer(present);
        present.window = key.window;
        present.key = key.bytes;
        present.bytes = 0;
      }
      present.page_bytes = group.has_pages() ? count_pages(group) : 0;
      present.bytes += key.bytes.size() + group.record().values().size() + present.page_bytes;
    }
    largest.offer(present);
  });
}

Json describe_key(const KeySize& size, const CoderLayouts& coders) {
  Json report{{"step", size.step->name}};
  JsonWriter text;
  write_key(*ValueType::compile(size.step->key.value(), coders), size.key, text);
  report["key"] = Json::parse(text.text());
  if (!size.window.is_global()) {
    text.clear();
    text.put_window(size.window);
    report["window"] = Json::parse(text.text());
  }
  report["bytes"] = size.bytes;
  report["page_bytes"] = size.page_bytes;
  return report;
}

std::vector<const checkpoint::SavedStep*> find_keyed_steps(const checkpoint::Manifest& manifest,
                                                           const std::string& name) {
  std::vector<const checkpoint::SavedStep*> steps = find_steps(manifest, name);
  std::erase_if(steps, [](const checkpoint::SavedStep* step) { return step->role != checkpoint::Role::kKeyed; });
  if (steps.empty() && !name.empty()) throw std::runtime_error(fmt::format("step \"{}\" keeps no state by key", name));
  return steps;
}

}  // namespace

Json find_largest_keys(const ReadOptions& options, std::size_t count) {
  Json report;
  read_checkpoint(options.path, [&](Folder& folder, const checkpoint::Manifest& manifest) {
    const std::vector<const checkpoint::SavedStep*> steps = find_keyed_steps(manifest, options.step);
    std::vector<checkpoint::Blob> blobs;
    for (const auto* step : steps) std::ranges::copy(blobs_of(step->parts), std::back_inserter(blobs));
    BlobCopier copier(folder, manifest.id, blobs, options.temp_location);

    LargestKeys largest(count);
    for (const auto* step : steps)
      read_state_of(*step, options, [&] { measure_keys(*step, options.coders, copier, largest); });
    Json keys = Json::array();
    for (const KeySize& size : largest)
      read_state_of(*size.step, options, [&] { keys.push_back(describe_key(size, options.coders)); });
    report["number"] = manifest.id;
    report["keys"] = std::move(keys);
  });
  return report;
}

}  // namespace millrace::inspect
