#include "state/run_stack.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "millrace/base/hash.h"

namespace millrace::state {
namespace {

/// A merge by size waits for this many runs, unless it would free much room. Merging pairs would rewrite all more
/// often.
constexpr std::size_t kFewestRunsToMerge = 4;

/// In a merge by size, a run other than the oldest is merged with all newer ones once they are this many times its
/// size.
constexpr double kNewerShareOfOthers = 3;

/// A stack that is merged by size is far behind with this many runs.
constexpr std::size_t kMostRunsBySize = 22;

/// One that is merged in tiers is far behind when this many runs more than a merge needs are waiting.
constexpr std::size_t kMostRunsOfBacklog = 12;

constexpr std::size_t kPagesOfSmallStack = 16;

/// The cost of giving back one piece of a file, in the units of a slice.
constexpr std::size_t kDiscardCost = 32768;

}  // namespace

std::vector<Extent> RunStack::extents() const {
  std::vector<Extent> all;
  all.reserve(runs_.size());
  for (const Run& run : runs_) all.push_back(run.extent);
  return all;
}

void RunStack::set_policy(const CompactionPolicy& policy) {
  policy_ = policy;
  update();
}

void RunStack::push(Run run) {
  run.written_bytes = run.extent.size;
  runs_.push_back(std::move(run));
  update();
}

void RunStack::discard(Run& run) {
  const Extent extent = std::exchange(run.extent, {});
  const std::vector<Extent>& pieces = extent.allocation->pieces();
  discarded_.insert(discarded_.end(), pieces.begin(), pieces.end());
}

void RunStack::update() {
  std::erase_if(runs_, [](const Run& run) { return run.extent.size == 0; });
  if (std::ranges::none_of(runs_, &Run::is_being_merged)) merge_.reset();

  if (policy_.fan_in != 0) {
    next_merge_ = choose_by_tier(policy_.fan_in);
    is_far_behind_ = choose_by_tier(policy_.fan_in + kMostRunsOfBacklog).count != 0;
  } else {
    next_merge_ = choose_by_size();
    is_far_behind_ = next_merge_.count != 0 && runs_.size() >= kMostRunsBySize;
  }

  // Discarded pieces keep their disk space, so they must not pile up either.
  std::uint64_t live_bytes = 0;
  std::uint64_t discarded_bytes = 0;
  memory_bytes_ = merge_ ? merge_->memory_bytes() : 0;
  for (const Run& run : runs_) {
    live_bytes += run.extent.size;
    memory_bytes_ += sizeof run + run.index.heap_bytes();
  }
  for (const Extent& piece : discarded_) discarded_bytes += piece.size;
  if (discarded_bytes > 4 * live_bytes) is_far_behind_ = true;

  // A small stack is soon merged. A large one is given more leeway, since the checkpoint would wait long for it.
  const bool merges_all = policy_.fan_in == 0 && next_merge_.count != 0 && next_merge_.first == 0;
  wastes_room_ =
      merges_all && (live_bytes <= kPagesOfSmallStack * page_bytes_ || live_bytes >= 3 * runs_.front().written_bytes);
  owes_merge_ = owes_merge_ && (is_far_behind_ || wastes_room_);
}

// Tiers never rise from an older run to a newer, and merging the oldest that qualify keeps it so.
RunStack::Range RunStack::choose_by_tier(std::size_t fan_in) const {
  for (std::size_t first = 0; first + fan_in <= runs_.size(); ++first) {
    if (runs_[first].tier <= runs_[first + fan_in - 1].tier) return {first, fan_in};
  }
  return {};
}

/// The oldest run is merged once the newer ones come to this share of it, which bounds the room that hidden records
/// take. Key groups grow in step, and one share for all would have them rewrite the whole state at the same moment. So
/// a large run's share is spread over a range, by a hash of its size.
double RunStack::newer_share_of_oldest() const {
  const std::uint64_t bytes = runs_.front().written_bytes;
  if (bytes <= kPagesOfSmallStack * page_bytes_) return 0.5;
  return 0.3 + (0.6 * static_cast<double>(detail::hash_integer(bytes) % 1024) / 1024);
}

RunStack::Range RunStack::choose_by_size() const {
  // Keys count as well as bytes, since a removal is small and may hide a large value.
  std::size_t first = runs_.size();
  std::uint64_t newer_bytes = 0;
  std::size_t newer_keys = 0;
  for (std::size_t end = runs_.size(); end > 0; --end) {
    const Run& run = runs_[end - 1];
    const double share = end == 1 ? newer_share_of_oldest() : kNewerShareOfOthers;
    const auto outweighs = [share](std::uint64_t newer, std::uint64_t own) {
      return newer != 0 && static_cast<double>(newer) >= share * static_cast<double>(own);
    };
    if (outweighs(newer_bytes, run.written_bytes) || outweighs(newer_keys, run.index.keys())) first = end - 1;
    newer_bytes += run.written_bytes;
    newer_keys += run.index.keys();
  }
  const std::size_t count = runs_.size() - first;
  // A merge of all runs also ends removals, so that a step whose keys have gone is seen to have no state.
  const bool frees_much = first == 0 && (policy_.rule.keeps_newest || newer_bytes >= page_bytes_);
  if (count >= kFewestRunsToMerge || frees_much) return {first, count};
  return {};
}

RunStack& RunStack::most_urgent(std::span<RunStack* const> stacks) {
  return *std::ranges::max(stacks, {}, [](const RunStack* stack) {
    return std::tuple(stack->merge_ != nullptr, stack->owes_merge_, stack->is_far_behind_, stack->wastes_room_,
                      stack->is_compacting(), stack->next_merge_.count);
  });
}

void RunStack::compact(std::span<RunStack* const> stacks, Slice& slice, SpillWriter& file) {
  while (!slice.is_spent() && std::ranges::any_of(stacks, &RunStack::wants_compaction))
    most_urgent(stacks).compact_some(slice, file);
}

bool RunStack::catch_up(std::span<RunStack* const> stacks, Slice& slice, SpillWriter& file) {
  while (std::ranges::any_of(stacks, &RunStack::is_far_behind_)) {
    if (slice.is_spent()) return false;
    most_urgent(stacks).compact_some(slice, file);
  }
  return true;
}

bool RunStack::make_owed_merges(std::span<RunStack* const> stacks, Slice& slice, SpillWriter& file) {
  while (std::ranges::any_of(stacks, &RunStack::owes_merge_)) {
    if (slice.is_spent()) return false;
    most_urgent(stacks).compact_some(slice, file);
  }
  return true;
}

void RunStack::compact_some(Slice& slice, SpillWriter& file) {
  if (merge_) {
    if (merge_->advance(slice, file)) finish_merge();
  } else if (!discarded_.empty()) {
    discarded_.resize(discarded_.size() - slice.take(discarded_.size(), kDiscardCost));
    update();
  } else {
    // Each input is read now, and given back when the merge is done.
    slice.spend(next_merge_.count * page_bytes_ / 8);
    start_merge();
  }
}

void RunStack::start_merge() {
  // There are four lanes for each worker, and each of them may have a merge in progress.
  RunMerge::Options options{.rule = policy_.rule,
                            .buffer_bytes = page_bytes_ / 4,
                            .drops_removals = policy_.rule.keeps_newest && next_merge_.first == 0};
  std::vector<Extent> inputs;
  inputs.reserve(next_merge_.count);
  for (Run& run : std::span(runs_).subspan(next_merge_.first, next_merge_.count)) {
    run.is_being_merged = true;
    inputs.push_back(run.extent);
    options.expected_keys += run.index.keys();
  }
  merge_ = std::make_unique<RunMerge>(inputs, options);
  update();
}

void RunStack::finish_merge() {
  const auto oldest = std::ranges::find_if(runs_, &Run::is_being_merged);
  Run merged{.index = merge_->take_index(), .tier = oldest->tier + 1};
  std::vector<Extent> unread;
  for (Run& run : runs_) {
    if (!run.is_being_merged) continue;
    unread.push_back(run.extent);
    merged.earliest = std::min(merged.earliest, run.earliest);
    discard(run);
  }
  merged.extent = merge_->finish(unread);
  merged.written_bytes = merged.extent.size;
  *oldest = std::move(merged);
  owes_merge_ = false;
  update();
}

}  // namespace millrace::state
