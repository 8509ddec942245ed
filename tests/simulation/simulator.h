#pragma once

#include <millrace/millrace.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <stdexcept>
#include <vector>

#include "engine/engine.h"
#include "engine/execute/worker.h"

namespace millrace::test {

/// Runs jobs on one thread, by a clock of its own. It plays every worker and the commit loop in an order drawn from its
/// seed, so a run with that seed does the same again. Failures throw.
///
/// A worker's moves are to ask the scheduler for a task, and to perform it. Others may move between the two, and also
/// in the middle of a task, whenever a step calls `spend`. A sleeping worker moves only once it is woken or its
/// deadline has come, so a lost wake-up shows.
class Simulator final : private engine::JobClock, private engine::TaskChooser {
 public:
  enum class End : std::uint8_t { kDone, kStopped, kCrashed };

  /// It is called before each move that is not within a task. If it returns false, the process crashes there.
  using Operator = std::function<bool(engine::Engine& engine)>;

  /// An `orderly` simulator leaves the choice of tasks to the scheduler, and no worker stalls.
  explicit Simulator(std::uint64_t seed, bool is_orderly = false) : random_(seed), is_orderly_(is_orderly) {}

  /// A number from 0 up to `limit`. The standard's distributions differ between libraries, so none is used.
  std::size_t below(std::size_t limit) { return random_() % limit; }
  bool one_in(std::size_t odds) { return below(odds) == 0; }

  engine::SteadyDuration elapsed() const { return elapsed_; }

  /// A hash of every move so far.
  std::uint64_t trace() const { return trace_; }

  /// For a step: time passes, and other workers may move.
  void spend(engine::SteadyDuration time) {
    elapsed_ += time;
    constexpr std::size_t kDeepest = 3;
    if (is_orderly_ || depth_ >= kDeepest || !one_in(8)) return;
    ++depth_;
    for (std::size_t moves = below(6); moves > 0; --moves) move_someone();
    --depth_;
  }

  /// For a step: its call lasts until `is_over` holds, while the others go on.
  void block_until(const std::function<bool()>& is_over) {
    while (!is_over()) {
      if (!move_someone()) pass_time();
    }
  }

  /// `on_done` sees the engine of a job that has finished.
  End run(Pipeline& pipeline, const Operator& act = nullptr,
          const std::function<void(engine::Engine&)>& on_done = nullptr) {
    const PipelineOptions& options = pipeline.options();
    const auto graph = builder_of(pipeline).finish(
        {options.job_name, options.temp_location, true, !options.checkpoint_dir.empty(), options.checkpoint_interval});
    engine::Engine engine(graph, engine::plan_stages(*graph), options, *this, this);
    engine.start();
    const Cast cast(*this, engine);
    try {
      while (!has_everyone_left()) {
        if (act && !act(engine)) return End::kCrashed;
        if (!move_someone()) pass_time();
      }
    } catch (const stage::Aborted&) {
      engine.scheduler().stop();
    }
    if (const std::optional<PipelineError> error = engine.failures().error()) throw PipelineError(error->details());
    if (engine.scheduler().stopped()) return End::kStopped;
    engine.commit_the_end();
    engine.release();
    if (on_done) on_done(engine);
    return End::kDone;
  }

 private:
  /// A worker or the commit loop, between two moves.
  struct Actor {
    engine::WakeSignal* signal;
    std::unique_ptr<engine::Worker> worker{};  ///< Null for the commit loop.
    std::optional<engine::Task> task{};
    std::optional<engine::Outcome> outcome{};
    engine::SteadyTime asleep_until = engine::SteadyTime::min();
    std::uint64_t stalled_until_move = 0;  ///< As if the system had given its core to another process.
    bool is_moving = false;
    bool has_left = false;
  };

  /// Gives the simulator the actors of one run, for as long as it lives.
  struct Cast {
    Cast(Simulator& owner, engine::Engine& engine) : simulator(owner) {
      owner.engine_ = &engine;
      owner.depth_ = 0;
      for (std::size_t index = 0; index < engine.spec().budget().workers; ++index) {
        owner.actors_.push_back(
            {&engine.scheduler().signal_of(index), std::make_unique<engine::Worker>(engine.worker_context(), index)});
      }
      if (!engine::CommitLoop::is_needed(engine.spec())) return;
      owner.commit_loop_ = std::make_unique<engine::CommitLoop>(engine.make_commit_loop());
      owner.actors_.push_back({&engine.scheduler().commit_signal()});
    }
    Cast(const Cast&) = delete;
    Cast& operator=(const Cast&) = delete;
    ~Cast() {
      simulator.engine_->scheduler().stop();
      simulator.actors_.clear();
      simulator.commit_loop_.reset();
    }

    Simulator& simulator;
  };

  engine::SteadyTime now() const override { return engine::SteadyTime(std::chrono::hours(1) + elapsed_); }
  Timestamp processing_time() override { return Timestamp(std::chrono::floor<Duration>(now().time_since_epoch())); }
  void raise_processing_time(Timestamp) override {}

  std::optional<std::size_t> choose(std::size_t alternatives) override {
    return !is_orderly_ && one_in(3) ? std::optional(below(alternatives)) : std::nullopt;
  }

  bool has_everyone_left() const { return std::ranges::all_of(actors_, &Actor::has_left); }

  /// Returns false if all are asleep.
  bool move_someone() {
    constexpr std::uint64_t kMostMoves = 5'000'000;
    if (++moves_ > kMostMoves) throw std::runtime_error("the job makes moves, but no progress");
    std::vector<std::size_t> awake;
    std::vector<std::size_t> unstalled;
    for (std::size_t index = 0; index < actors_.size(); ++index) {
      Actor& actor = actors_[index];
      if (actor.is_moving || actor.has_left) continue;
      if (actor.asleep_until > now() && actor.signal->take()) actor.asleep_until = now();
      if (actor.asleep_until > now()) continue;
      awake.push_back(index);
      if (actor.stalled_until_move <= moves_) unstalled.push_back(index);
    }
    if (awake.empty()) return false;
    if (!is_orderly_ && one_in(16)) check_that_no_deadline_is_missed();
    const std::vector<std::size_t>& candidates = unstalled.empty() ? awake : unstalled;
    move(candidates[below(candidates.size())]);
    return true;
  }

  void move(std::size_t index) {
    Actor& actor = actors_[index];
    elapsed_ += std::chrono::microseconds(1 + below(20));
    trace_ = detail::hash_integer(trace_ + index + (actor.task ? 1000 * (1 + actor.task->stage) : 0));
    actor.is_moving = true;
    if (!actor.worker) {
      const std::optional<engine::SteadyTime> next = commit_loop_->step();
      actor.has_left = !next;
      actor.asleep_until = next.value_or(now());
    } else if (std::optional<engine::Task> task = std::exchange(actor.task, std::nullopt)) {
      actor.outcome = actor.worker->perform(std::move(*task));
    } else {
      ask(index);
    }
    actor.is_moving = false;
    if (!is_orderly_ && one_in(50)) actor.stalled_until_move = moves_ + below(200);
  }

  void ask(std::size_t index) {
    Actor& actor = actors_[index];
    engine::Assignment next = engine_->scheduler().next(index, actor.outcome ? &*actor.outcome : nullptr);
    actor.outcome.reset();
    actor.has_left = next.has_job_ended;
    actor.asleep_until = next.task ? now() : next.sleep_until;
    actor.task = std::move(next.task);
  }

  /// Everyone is asleep, so the clock goes on to the first deadline.
  void pass_time() {
    engine::SteadyTime first = engine::kNever;
    for (const Actor& actor : actors_) {
      if (!actor.is_moving && !actor.has_left) first = std::min(first, actor.asleep_until);
    }
    if (first == engine::kNever) throw std::runtime_error("the job hangs: everyone sleeps, with no deadline");
    // Processing time is in whole milliseconds, so a timer may be due that much before its deadline.
    if (first - now() > Duration(1) && one_in(4)) return check_that_no_work_is_waiting();
    elapsed_ += std::max(first, now()) - now();
  }

  /// The next checkpoint would hide a lost wake-up, by waking the job again. So every stage is looked at afresh, and a
  /// worker that then finds a task should have had it before.
  void check_that_no_work_is_waiting() {
    const auto is_asleep = [](const Actor& actor) { return actor.worker && !actor.is_moving && !actor.has_left; };
    const auto sleeper = std::ranges::find_if(actors_, is_asleep);
    if (sleeper == actors_.end() || std::ranges::any_of(actors_, &Actor::is_moving)) return;
    for (engine::StageId id = 0; id < engine_->spec().plan().stages.size(); ++id) engine_->scheduler().notify(id);
    ask(static_cast<std::size_t>(sleeper - actors_.begin()));
    if (sleeper->task) {
      throw std::runtime_error(fmt::format("everyone slept while {} had a task of kind {}",
                                           engine_->spec().head_of(sleeper->task->stage).name,
                                           static_cast<int>(sleeper->task->kind)));
    }
  }

  /// A busy worker would hide a missed deadline, by finding the work when it comes back. So if no idle worker is on its
  /// way, one that sleeps must not be able to find a restriction whose delay is over.
  void check_that_no_deadline_is_missed() {
    std::optional<std::size_t> sleeper;
    for (std::size_t index = 0; index < actors_.size(); ++index) {
      const Actor& actor = actors_[index];
      if (!actor.worker || actor.has_left || actor.is_moving || actor.task || actor.outcome) continue;
      if (actor.asleep_until <= now()) return;
      sleeper = index;
    }
    if (!sleeper) return;
    ask(*sleeper);
    const std::optional<engine::Task>& task = actors_[*sleeper].task;
    if (task && task->kind == engine::Task::Kind::kRestriction)
      throw std::runtime_error("a source was due while a worker slept");
  }

  std::mt19937_64 random_;
  bool is_orderly_;
  engine::SteadyDuration elapsed_{};
  std::uint64_t moves_ = 0;
  std::uint64_t trace_ = 0;

  // These are of the present run.
  engine::Engine* engine_ = nullptr;
  std::vector<Actor> actors_;
  std::unique_ptr<engine::CommitLoop> commit_loop_;
  std::size_t depth_ = 0;  // How many tasks are letting others move in their middle.
};

}  // namespace millrace::test
