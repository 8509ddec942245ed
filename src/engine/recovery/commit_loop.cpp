#include "engine/recovery/commit_loop.h"

#include <algorithm>
#include <utility>

namespace millrace::engine {
namespace {

constexpr SteadyTime kAtOnce = SteadyTime::min();

SteadyDuration interval_of(const JobSpec& spec) {
  const std::chrono::milliseconds interval = spec.options().checkpoint_interval;
  // A pause costs little when nothing is written, and a crash repeats all that came after the last.
  return spec.takes_checkpoints() ? interval : std::min<std::chrono::milliseconds>(interval, std::chrono::seconds(1));
}

/// Whether the job has DStreams, whose outputs a stop lets finish with every batch that was read, as Spark's does.
bool has_micro_batches(const graph::Graph& graph) {
  return std::ranges::any_of(graph.steps, [](const graph::Step& step) {
    return step.traits().completes_output && step.options().stable_input == CheckpointWhen::kAtOnce;
  });
}

}  // namespace

CommitLoop::CommitLoop(const Parts& job)
    : job_(job), interval_(interval_of(job.spec)), due_at_(job.clock.now() + interval_) {}

bool CommitLoop::is_needed(const JobSpec& spec) {
  return spec.takes_checkpoints() || spec.graph().stops_in_order ||
         std::ranges::any_of(spec.graph().steps, [](const graph::Step& step) { return step.traits().finalizes; });
}

void CommitLoop::run() {
  while (const std::optional<SteadyTime> next = step()) {
    if (*next != kAtOnce) job_.scheduler.commit_signal().wait_until(*next);
  }
}

std::optional<SteadyTime> CommitLoop::step() {
  switch (state_) {
    case State::kBetweenRounds:
      return begin_round_if_due();
    case State::kPausing:
      return cut_if_paused();
    case State::kSnapshotting:
      return commit_if_saved();
    case State::kCommitted:
      break;
  }
  return end_round();
}

std::optional<SteadyTime> CommitLoop::begin_round_if_due() {
  if (job_.scheduler.has_ended()) return std::nullopt;
  const bool is_requested = job_.scheduler.take_checkpoint_request();
  if (job_.scheduler.ending() == Ending::kStopping) {
    begin_round(job_.checkpointer != nullptr ? Round::kFirstOfStop : Round::kLast);
    return kAtOnce;
  }
  const SteadyTime now = job_.clock.now();
  if (!is_requested && now < due_at_) return due_at_;
  if (job_.checkpointer == nullptr && !job_.callbacks.awaits_delivery()) return due_at_ = now + interval_;
  begin_round(Round::kPeriodic);
  return kAtOnce;
}

void CommitLoop::begin_round(Round round) {
  round_ = round;
  state_ = State::kPausing;
  round_began_at_ = job_.clock.now();
  if (job_.checkpointer != nullptr) job_.checkpointer->begin();
  job_.savepoints.note_beginning();
  job_.scheduler.begin_pause(flush_time());
}

/// How long the queues are given to empty. What is left then is saved.
std::optional<SteadyDuration> CommitLoop::flush_time() const {
  // A late element of a joining source fails the job, which the next run could no longer tell of a saved one.
  if (!job_.joining_sources.empty()) return std::nullopt;
  if (round_ == Round::kPeriodic) return std::chrono::milliseconds(50);
  if (job_.checkpointer == nullptr || has_micro_batches(job_.spec.graph())) return std::nullopt;
  // A stop is often followed by a change to the job, which is freer if nothing is left between its steps.
  return std::chrono::milliseconds(750);
}

std::optional<SteadyTime> CommitLoop::cut_if_paused() {
  if (job_.scheduler.has_ended()) return std::nullopt;
  const std::optional<PausedJob> paused = job_.scheduler.paused();
  if (!paused) return kNever;

  epoch_ = paused->epoch;
  const LaneStatuses lanes = job_.checkpointer != nullptr ? job_.checkpointer->capture(*paused) : LaneStatuses();
  if (round_ == Round::kLast && should_prolong_stop()) round_ = Round::kFirstOfStop;
  job_.joining_sources.forget_caught_up(*paused);
  finalizers_ = job_.callbacks.take_finalizers(*paused, job_.queues);
  job_.scheduler.resume(lanes, round_ == Round::kLast);
  state_ = State::kSnapshotting;
  return kAtOnce;
}

/// A savepoint should hold nothing that is yet to be published. One sink may feed another, so that can take more
/// rounds.
bool CommitLoop::should_prolong_stop() {
  constexpr int kMostRounds = 16;
  return job_.checkpointer != nullptr && job_.checkpointer->awaits_publishing() &&
         job_.savepoints.is_awaited_at_stop() && ++rounds_added_to_stop_ <= kMostRounds;
}

std::optional<SteadyTime> CommitLoop::commit_if_saved() {
  if (job_.scheduler.stopped()) return std::nullopt;
  if (job_.scheduler.is_snapshotting()) return kNever;
  if (job_.checkpointer != nullptr) {
    job_.savepoints.note_commit(job_.checkpointer->commit(job_.savepoints.pinned()), round_ == Round::kLast);
  } else {
    job_.leases.confirm();
  }
  state_ = State::kCommitted;
  return kAtOnce;
}

std::optional<SteadyTime> CommitLoop::end_round() {
  runner::run_callbacks(std::exchange(finalizers_, {}), "finalize a bundle", job_.spec.options());
  job_.scheduler.note_durable(epoch_);
  if (round_ == Round::kLast) {
    has_stopped_job_ = job_.scheduler.stop();
    return std::nullopt;
  }
  if (round_ == Round::kFirstOfStop && !job_.scheduler.finish_rather_than_stop()) {
    begin_round(Round::kLast);
    return kAtOnce;
  }
  // However long a checkpoint takes, the job gets some time to itself before the next.
  due_at_ = std::max(round_began_at_ + interval_, job_.clock.now() + (interval_ / 4));
  state_ = State::kBetweenRounds;
  return kAtOnce;
}

}  // namespace millrace::engine
