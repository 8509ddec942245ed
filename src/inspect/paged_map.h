#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "inspect/value_type.h"
#include "stage/page_run.h"

namespace millrace::inspect {

/// An entry that stands in for a key's own, so that the engine's collections can be read from a store of pages.
class PageOwner final : public stage::KeyEntry {
 public:
  explicit PageOwner(stage::PageStore& pages) : KeyEntry(&pages) {}

  bool empty() const override { return false; }
  stage::Schedule schedule() const override { return {}; }
  std::size_t bytes() const override { return 0; }
  void encode(Encoder&) const override {}
};

/// A map, set or ordered list in pages, as `stage::SortedPages` encodes it.
///
/// Its runs are sorted by the job's `operator<`, and merging them takes that order. Nearly every key sorts by its
/// fields in turn, so that is tried first. If a run turns out to be in another order, the records are sorted anew on
/// disk.
class PagedMap {
 public:
  using Visit = std::function<void(std::string_view key, std::string_view value)>;

  /// The bytes of `in` must outlive it.
  PagedMap(stage::PageStore& store, Decoder& in);

  /// Gives `visit` each key that is present, in the order of `ValueType::write_sort_key`, and its newest value.
  void for_each(const ValueType& key_type, const Visit& visit) const;

  /// Shows every page, with no need of the keys' order.
  void visit_pages(const stage::PageVisitor& visit) const;

 private:
  using Sources = std::vector<std::unique_ptr<stage::RecordSource>>;

  Sources open_sources(const ValueType& key_type) const;
  bool is_in_order(const ValueType& key_type) const;
  void sort_and_visit(const ValueType& key_type, const Visit& visit) const;

  stage::PageStore& store_;
  std::vector<stage::PageRun> runs_;    // The oldest comes first.
  std::vector<stage::Record> changes_;  // These are newer than all runs.
};

}  // namespace millrace::inspect
