#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "millrace/coders/sort_key.h"
#include "millrace/stage/record_sorter.h"
#include "millrace/transforms/group_by_key.h"
#include "millrace/transforms/par_do.h"

namespace millrace {
namespace detail {

/// The folder that the job spills to. It is set as the job starts, in each of its processes.
std::shared_ptr<const std::string> spill_folder_of(graph::Builder& builder);

template <class K, class V, class KeyFn>
class SortValuesFn {
 public:
  SortValuesFn(KeyFn key_of, std::shared_ptr<const std::string> folder)
      : key_of_(std::move(key_of)), folder_(std::move(folder)) {}

  void process(KV<K, Iterable<V>>&& group, MemoryBudget budget, Output<KV<K, Iterable<V>>>& out) {
    stage::RecordSorter& sorter = sorter_ ? *sorter_ : sorter_.emplace(budget.buffer_bytes, *folder_);
    if (group.value.pages()) {
      sort_on_disk(group.value, sorter);
    } else if (group.value.size() > 1) {
      sort_in_memory(group.value.resident(), sorter);
    }
    out.emit(std::move(group));
  }

 private:
  void add(const V& value, const auto& payload, stage::RecordSorter& sorter) {
    key_.clear();
    append_to_sort_key(std::invoke(key_of_, value), key_);
    payload_.clear();
    millrace::encode(payload, payload_);
    sorter.add({key_.bytes(), payload_.bytes()});
  }

  /// Only the values' numbers go through the sorter.
  void sort_in_memory(typename Iterable<V>::Page& cells, stage::RecordSorter& sorter) {
    for (std::size_t number = 0; number < cells.size(); ++number) add(cells[number].value, number, sorter);
    typename Iterable<V>::Page sorted;
    sorted.reserve(cells.size());
    sorter.drain([&](std::string_view number) { sorted.push_back(std::move(cells[Decoder(number).get_varint()])); });
    cells.swap(sorted);
  }

  void sort_on_disk(Iterable<V>& values, stage::RecordSorter& sorter) {
    for (const V& value : values) add(value, value, sorter);
    values = Gather<V>::read_paged(sorter.drain_to_pages());
  }

  KeyFn key_of_;
  std::shared_ptr<const std::string> folder_;
  std::optional<stage::RecordSorter> sorter_;
  Encoder key_;
  Encoder payload_;
};

}  // namespace detail

/// Puts the values of each `KV<K, Iterable<V>>` in the order of what `key_of` returns for them, or by default in their
/// own. They may be more than fit in memory.
template <class KeyFn = std::identity>
auto SortValues(KeyFn key_of = {}, SourceLine line = SourceLine::current()) {
  return detail::Composite(
      "SortValues", line,
      [key_of = std::move(key_of)]<class K, class V>(const PCollection<KV<K, Iterable<V>>>& groups) {
        const auto make = [key_of, folder = detail::spill_folder_of(builder_of(groups))] {
          return detail::SortValuesFn<K, V, KeyFn>(key_of, folder);
        };
        return ParDo(make).expand(groups);
      });
}

}  // namespace millrace
