#include "millrace/postgres/changes.h"

#include <fmt/format.h>

#include "connectors/postgres/replication.h"
#include "connectors/postgres/steps.h"
#include "millrace/base/log.h"
#include "millrace/sdk/ordered_state.h"
#include "millrace/transforms/sources.h"

// A snapshot dies with its connection, so after a crash its copy must start again. To repeat nothing, the step that
// fetches has a second step hold the snapshot's blocks until it has them all. It then releases them one by one, so
// that checkpoints and back pressure go on working. The changes pass through the same step, and so stay behind them.
namespace millrace::postgres {
namespace {

/// What the step that fetches tells the step that holds.
struct Instruction {
  enum class Action : std::uint8_t { kDiscardAll = 0, kHold = 1, kRelease = 2, kPassOn = 3 };

  Action action = Action::kPassOn;
  std::uint64_t index = 0;  ///< Of the block to hold or to release.
  RowBlock block{};
};

using KeyedInstruction = KV<std::int64_t, Instruction>;

struct ChangeCursor {
  enum class Phase : std::uint8_t { kNew = 0, kCopying = 1, kReleasing = 2, kFollowing = 3 };

  Phase phase = Phase::kNew;
  std::uint64_t blocks_held = 0;
  std::uint64_t blocks_released = 0;
  std::uint64_t generation = 0;  ///< How often the job had been drained when the release began.
  Bookmark bookmark{};
};

struct ChangeSource {
  ChangeSource(const ChangeSettings& settings, const formats::ValueType& row) : subscription(settings, row) {}

  const Subscription subscription;
  std::atomic<bool> awaits_checkpoint = false;
  std::atomic<std::uint64_t> saved_lsn = 0;  ///< The position in the latest checkpoint of this run, or 0.
  FeedSlot feeds;
};

/// One call of the step that fetches. It has a method for each phase.
struct ChangeTurn {
  using Action = Instruction::Action;
  using Phase = ChangeCursor::Phase;

  Continuation check_slot() {
    std::shared_ptr<Feed> feed = source->feeds.get();
    if (!feed) feed = source->feeds.start([&shared = *source](Feed&) { check_new_subscription(shared.subscription); });
    feed->pop();  // It throws if a check has failed.
    if (!feed->has_ended()) return source->feeds.await_news();
    source->feeds.clear();

    // The slot is created only once a checkpoint says that it is this job's. So a resumed job may replace it, and a
    // new one that finds it knows it to be another's.
    cursor.phase = Phase::kCopying;
    source->awaits_checkpoint = true;
    finalizer.after_commit([shared = source] {
      shared->awaits_checkpoint = false;
      shared->feeds.news().notify();
    });
    finalizer.request_commit();
    return source->feeds.await_news();
  }

  Continuation copy() {
    if (source->awaits_checkpoint) return source->feeds.await_news();
    std::shared_ptr<Feed> feed = source->feeds.get();
    if (!feed) feed = start_copy();
    while (std::optional<Feed::Item> item = feed->pop()) {
      cursor.bookmark = item->bookmark;
      if (!item->block.records.empty()) tell({Action::kHold, cursor.blocks_held++, std::move(item->block)});
      if (tracker.should_yield()) return Continuation::resume();
    }
    if (!feed->has_ended()) return source->feeds.await_news();
    source->feeds.clear();
    cursor.phase = Phase::kReleasing;
    cursor.generation = run.generation;
    watermark.advance_to(cursor.bookmark.time);
    return release();
  }

  std::shared_ptr<Feed> start_copy() {
    if (cursor.blocks_held > 0) {
      log(LogLevel::kWarning, fmt::format("the copy of {} was cut short, so it starts again from a new snapshot",
                                          source->subscription.settings.table));
      tell({Action::kDiscardAll});
      cursor.blocks_held = 0;
    }
    return source->feeds.start([&shared = *source](Feed& feed) { create_slot_and_copy(shared.subscription, feed); });
  }

  Continuation release() {
    // A drain has released all that was left.
    if (run.generation != cursor.generation) cursor.blocks_released = cursor.blocks_held;
    while (cursor.blocks_released < cursor.blocks_held) {
      tell({Action::kRelease, cursor.blocks_released++});
      // An instruction is tiny and stands for a whole block, so a few of them are already much work.
      if (cursor.blocks_released % 16 == 0) return Continuation::resume();
    }
    cursor.phase = Phase::kFollowing;
    return Continuation::resume();
  }

  Continuation follow() {
    std::shared_ptr<Feed> feed = source->feeds.get();
    if (!feed) {
      feed = source->feeds.start([&shared = *source, start = cursor.bookmark](Feed& own) {
        follow_slot(shared.subscription, start, shared.saved_lsn, own);
      });
    }
    bool has_more = false;
    while (!has_more) {
      std::optional<Feed::Item> item = feed->pop();
      if (!item) break;
      cursor.bookmark = item->bookmark;
      watermark.advance_to(cursor.bookmark.time);
      if (!item->block.records.empty()) tell({Action::kPassOn, 0, std::move(item->block)});
      has_more = tracker.should_yield();
    }
    if (cursor.bookmark.lsn > source->saved_lsn)
      finalizer.after_commit([shared = source, lsn = cursor.bookmark.lsn] { shared->saved_lsn = lsn; });
    return has_more ? Continuation::resume() : source->feeds.await_news();
  }

  /// It is stamped with the watermark.
  void tell(Instruction instruction) { out.emit({0, std::move(instruction)}); }

  const std::shared_ptr<ChangeSource>& source;
  CursorTracker<ChangeCursor>& tracker;
  ChangeCursor& cursor;
  ManualWatermark& watermark;
  const CheckpointInfo& run;
  BundleFinalizer& finalizer;
  Output<KeyedInstruction>& out;
};

struct FetchChanges {
  static constexpr bool kPlacesItsErrors = true;

  static ChangeCursor initial_restriction(const Bytes&) { return {}; }

  Continuation process(const Bytes&, CursorTracker<ChangeCursor>& tracker, ManualWatermark& watermark,
                       const CheckpointInfo& run, BundleFinalizer& finalizer, Output<KeyedInstruction>& out) const {
    if (run.is_last_turn) return Continuation::resume();
    ChangeTurn turn{source, tracker, tracker.cursor(), watermark, run, finalizer, out};
    try {
      switch (tracker.cursor().phase) {
        case ChangeCursor::Phase::kNew:
          return turn.check_slot();
        case ChangeCursor::Phase::kCopying:
          return turn.copy();
        case ChangeCursor::Phase::kReleasing:
          return turn.release();
        default:
          return turn.follow();
      }
    } catch (const ServiceUnavailable& error) {
      return source->feeds.try_again_after(error);
    } catch (const ServerError& error) {
      throw FatalError(
          fmt::format("cannot read the changes of {}: {}", source->subscription.settings.table, error.what()));
    }
  }

  std::shared_ptr<ChangeSource> source;
};

struct HoldSnapshot {
  static constexpr bool kPlacesItsErrors = true;

  struct State {
    OrderedMapState<std::uint64_t, RowBlock> blocks{"blocks"};
    EventTimer drained{"drained"};  ///< It is set during the release, and only a drain makes it fire.
  };

  void process(KeyedInstruction&& input, Timestamp time, State& state, Output<RowBlock>& out) const {
    auto& [action, index, block] = input.value;
    if (action == Instruction::Action::kPassOn) {
      out.emit(std::move(block));
    } else if (action == Instruction::Action::kHold) {
      state.blocks.put(index, std::move(block));
    } else if (action == Instruction::Action::kDiscardAll) {
      state.blocks.clear();
    } else {
      std::optional<RowBlock> held = state.blocks.find(index);
      if (!held) return source->subscription.give_up("the state that held the snapshot has been dropped");
      out.emit(std::move(*held));
      state.blocks.erase_before(index + 1);
      if (state.blocks.read().empty()) {
        state.drained.clear();
      } else {
        state.drained.set(kEndOfGlobalWindow, time);
      }
    }
  }

  static void on_timer(const std::int64_t&, State& state, Output<RowBlock>& out) {
    for (const auto& [index, block] : state.blocks.read()) out.emit(block);
    state.blocks.clear();
  }

  std::shared_ptr<const ChangeSource> source;
};

}  // namespace

PCollection<RowBlock> read_change_blocks(const PBegin& pipeline, const ChangeSettings& settings,
                                         const detail::ValueType& row) {
  graph::Builder& builder = builder_of(pipeline);
  const auto source = build_or_refuse(builder, [&] { return std::make_shared<ChangeSource>(settings, row); });
  builder.on_end([source] { source->feeds.clear(); });

  const SourceIdentity identity{
      .kind = "postgres changes", .inputs = {settings.table}, .settings = {{"slot", settings.slot}}};
  const auto instructions = pipeline | Impulse().for_source(identity) | named("Fetch", ParDo(FetchChanges{source}));
  builder.before_run(
      [fetch = builder.graph().steps.back().id](const graph::Graph& graph, const graph::RunSettings& run) {
        if (!run.is_embedded) {
          throw graph.steps[fetch].error(
              "changes are read only on the embedded runner, since others do not promise to keep them in order");
        }
        if (run.may_go_back) {
          throw graph.steps[fetch].error(
              "a job that reads changes cannot be rolled back, since the server has discarded those before its slot");
        }
        if (!run.has_checkpoint_dir)
          throw graph.steps[fetch].error("the slot moves on only as checkpoints are taken. Give --checkpoint_dir");
      });
  return instructions | named("Hold", ParDo(HoldSnapshot{source}));
}

}  // namespace millrace::postgres
