#include "state/run_merge.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace millrace::state {
namespace {

/// A merger gives the first run's record of a key first.
std::vector<Extent> in_reading_order(std::vector<Extent> runs, const MergeRule& rule) {
  if (rule.keeps_newest) std::ranges::reverse(runs);
  return runs;
}

}  // namespace

MergedRecords::MergedRecords(std::vector<Extent> runs, const MergeRule& rule, std::size_t buffer_bytes)
    : rule_(rule), merger_(in_reading_order(std::move(runs), rule), buffer_bytes) {}

bool MergedRecords::next() {
  if (merger_.done()) return false;
  key_ = merger_.current().key();
  key_bytes_ = key_.bytes;
  key_.bytes = key_bytes_;
  count_ = merger_.current().values().count;
  values_.clear();
  merger_.current().append_values_to(values_);

  const bool gives_one_record = rule_.keeps_newest || rule_.combiner != nullptr;
  for (;;) {
    if (rule_.combiner != nullptr && count_ > 1) {
      rule_.combiner->merge_stored(values_, count_);
      count_ = 1;
    }
    bytes_read_ += merger_.current().record_bytes();
    merger_.advance();
    if (!gives_one_record || merger_.done() || merger_.current().key() != key_) return true;
    if (rule_.combiner != nullptr) {
      count_ += merger_.current().values().count;
      merger_.current().append_values_to(values_);
    }
  }
}

RunMerge::RunMerge(const std::vector<Extent>& runs, const Options& options)
    : options_(options),
      buffers_bytes_(runs.size() * options.buffer_bytes),
      records_(runs, options.rule, options.buffer_bytes) {
  if (options.rule.keeps_newest) index_.size_filter(options.expected_keys);
}

bool RunMerge::advance(Slice& slice, SpillWriter& file) {
  run_.resume(file);
  bool is_done = false;
  while (!slice.is_spent()) {
    const Boundary start{records_.bytes_read(), run_.size()};
    is_done = !records_.next();
    if (is_done) break;
    const RecordKey& key = records_.key();
    if (options_.rule.combiner != nullptr && start.output - boundaries_.back().output >= options_.buffer_bytes)
      boundaries_.push_back(start);
    if (!options_.drops_removals || !records_.values().empty()) {
      if (options_.rule.keeps_newest) index_.add(key.hash, run_.size());
      run_.add(key, records_.count(), records_.values());
    }
    // Small records cost more to compare and to combine than to copy.
    const std::uint64_t bytes_read = records_.bytes_read() - start.input;
    slice.spend_on_record(bytes_read + std::min<std::uint64_t>(4 * bytes_read, 4 * Slice::kRecordCost));
  }
  run_.pause();
  return is_done;
}

Extent RunMerge::finish(const std::vector<Extent>& unread) {
  Extent whole = run_.finish();
  std::uint64_t consumed = records_.bytes_read();
  for (const Extent& rest : unread) consumed -= rest.size;
  if (consumed == 0) return whole;
  if (options_.rule.combiner == nullptr) return whole.part(consumed, whole.size - consumed);

  const Boundary& before = *std::prev(std::ranges::upper_bound(boundaries_, consumed, {}, &Boundary::input));
  const RunMerger inputs(unread, options_.buffer_bytes);
  RunReader output(whole.part(before.output, whole.size - before.output), options_.buffer_bytes);
  while (output.key() < inputs.current().key()) output.advance();
  return output.rest();
}

}  // namespace millrace::state
