// Kills crash_job with SIGKILL in every phase of its work, and resumes it each time with another number of workers and
// another memory limit. Its files must equal an undisturbed run's, and never change once they have appeared.
//
// Usage: kill_campaign CRASH_JOB KILLS
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <future>
#include <map>
#include <optional>
#include <random>
#include <span>
#include <thread>

#include "../support/files.h"

namespace {

using millrace::test::Scratch;
using Clock = std::chrono::steady_clock;
using Arguments = std::vector<std::string>;
using Files = std::map<std::string, std::string>;
using Lines = std::vector<std::string>;

constexpr const char* kNumbers = "--numbers=30000";
constexpr int kMostKillsOfAJob = 12;
constexpr std::array kMemoryLimits{"512KB", "1MB", "4MB", "32MB", "1GB"};

struct Phase {
  const char* name;
  const char* event;        ///< The job kills itself at this. If it is empty, the job is killed from outside.
  std::size_t most_passed;  ///< Up to this many of those events pass first.
};

constexpr std::array kPhases{Phase{"at a random moment", "", 0},
                             Phase{"at a random moment", "", 0},
                             Phase{"at a random moment", "", 0},
                             Phase{"while restoring", "open data-", 0},
                             Phase{"while loading state", "decode", 30},
                             Phase{"while processing elements", "element", 10'000},
                             Phase{"while saving or spilling state", "encode", 200},
                             Phase{"while writing a data file", "append data-", 500},
                             Phase{"before a manifest", "close data-", 2},
                             Phase{"after a manifest", "commit manifest-", 2},
                             Phase{"after a manifest", "commit manifest-", 2},
                             Phase{"while removing files", "remove ", 5},
                             Phase{"while writing output", "close .millrace-", 5},
                             Phase{"while publishing output", "publish out-", 5}};

/// Returns whether the job finished, rather than being killed.
bool run(Arguments arguments, std::optional<Clock::duration> kill_after = {}) {
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  pid_t child = 0;
  if (::posix_spawn(&child, argv[0], nullptr, nullptr, argv.data(), environ) != 0)
    throw std::runtime_error("cannot start the job");
  if (kill_after) {
    // A child keeps its id until it is waited for, so this cannot reach another process.
    std::this_thread::sleep_for(*kill_after);
    ::kill(child, SIGKILL);
  }
  int status = 0;
  if (::waitpid(child, &status, 0) != child) throw std::runtime_error("cannot wait for the job");
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) return false;
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM) throw std::runtime_error("the job hung");
  if (WIFSIGNALED(status)) throw std::runtime_error(fmt::format("the job died of signal {}", WTERMSIG(status)));
  if (WEXITSTATUS(status) != 0) throw std::runtime_error("the job failed");
  return true;
}

Files published(const Scratch& folder) {
  Files files;
  for (const std::string& name : folder.names()) {
    if (!name.starts_with('.')) files[name] = folder.read(name);
  }
  return files;
}

/// Returns each line with its window. Which of a window's shards has it may differ between runs.
Lines lines_by_window(const Files& files) {
  Lines lines;
  for (const auto& [name, contents] : files) {
    const std::string window = name.substr(0, name.rfind('Z')) + " ";
    std::istringstream text(contents);
    for (std::string line; std::getline(text, line);) lines.push_back(window + line);
  }
  std::ranges::sort(lines);
  return lines;
}

struct Checkpoint {
  int number = 0;
  bool has_steps = false;

  /// A manifest names a queue only if it holds some of that queue.
  bool has_backlog = false;
};

Checkpoint latest_in(const Scratch& folder) {
  constexpr std::string_view kStart = "manifest-";
  constexpr std::size_t kMostBytesWithoutSteps = 100;
  std::string newest;
  for (const std::string& name : folder.names()) {
    if (name.starts_with(kStart)) newest = name;
  }
  if (newest.empty()) return {};
  const std::string manifest = folder.read(newest);
  return {std::stoi(newest.substr(kStart.size()), nullptr, 16), manifest.size() > kMostBytesWithoutSteps,
          manifest.find("Backlog") != std::string::npos};
}

struct Counts {
  void add(const Counts& other) {
    for (const auto& [phase, count] : other.kills) kills[phase] += count;
    for (const auto field : {&Counts::jobs, &Counts::checkpoints, &Counts::resumes, &Counts::resumes_with_backlog,
                             &Counts::kills_after_checkpoint})
      this->*field += other.*field;
  }

  std::map<std::string, int> kills;
  int jobs = 0;
  int checkpoints = 0;
  int resumes = 0;
  int resumes_with_backlog = 0;
  int kills_after_checkpoint = 0;  ///< The killed run had committed one of its own.
};

/// What the threads of a campaign share.
struct Campaign {
  std::string program;
  Lines expected;
  std::atomic<int> kills_left;
  std::atomic<bool> has_failed = false;
};

/// Disturbs one job after another, on one thread.
class Killer {
 public:
  Killer(Campaign& campaign, std::uint64_t seed) : campaign_(campaign), random_(seed) {}

  Counts run_jobs() {
    try {
      while (campaign_.kills_left > 0 && !campaign_.has_failed) disturb_one_job();
      return counts_;
    } catch (const std::exception& error) {
      campaign_.has_failed = true;
      throw std::runtime_error(fmt::format("{}, after these runs:\n{}", error.what(), history_));
    }
  }

 private:
  void disturb_one_job() {
    const Scratch output;
    const Scratch checkpoints;
    const Arguments job{campaign_.program, kNumbers, "--output=fatal://" + output.path("out"),
                        "--checkpoint_dir=fatal://" + checkpoints.root(), fmt::format("--bounded={}", roll(3) == 0)};
    history_.clear();
    Files seen;
    Checkpoint latest;
    bool finished = false;
    for (int runs = 0; !finished; ++runs) {
      if (latest.has_steps) ++counts_.resumes;
      if (latest.has_backlog) ++counts_.resumes_with_backlog;
      const int before = latest.number;
      finished = run_once(job, runs < kMostKillsOfAJob);
      latest = latest_in(checkpoints);
      if (!finished && latest.number > before) ++counts_.kills_after_checkpoint;

      Files now = published(output);
      if (!std::ranges::includes(now, seen)) throw std::runtime_error("a published file changed or went");
      seen = std::move(now);
      // A kill after the job's last checkpoint is a kill after the job; another run would rightly start afresh.
      if (!latest.has_steps && lines_by_window(seen) == campaign_.expected) finished = true;
    }
    if (lines_by_window(seen) != campaign_.expected)
      throw std::runtime_error("the output differs from the undisturbed run's");
    if (output.names().size() != seen.size()) throw std::runtime_error("temporary files were left behind");
    counts_.checkpoints += latest.number;
    ++counts_.jobs;
  }

  /// Returns whether the job finished.
  bool run_once(Arguments arguments, bool may_kill) {
    draw_resources();
    // A stall grows with the workers, so that the slow step gets through 100 numbers a millisecond on any of them.
    const std::size_t stall = may_kill && roll(4) == 0 ? workers_ : 0;
    arguments.insert(
        arguments.end(),
        {fmt::format("--workers={}", workers_), fmt::format("--memory_limit={}", kMemoryLimits.at(memory_limit_)),
         fmt::format("--checkpoint_interval={}ms", 1 + roll(8)), fmt::format("--stall={}ms", stall)});
    const Phase& phase = kPhases.at(roll(kPhases.size()));
    const bool kills = may_kill && campaign_.kills_left > 0;
    std::optional<Clock::duration> kill_after;
    if (kills && *phase.event == '\0') {
      kill_after = usual_life_ * static_cast<int>(roll(1500)) / 1000;
    } else if (kills) {
      arguments.insert(arguments.end(), {fmt::format("--die_in={}", phase.event),
                                         fmt::format("--die_after={}", roll(phase.most_passed + 1))});
    }
    for (const std::string& argument : arguments) history_ += argument + " ";
    history_ += kill_after ? "(killed from outside)\n" : "\n";

    const Clock::time_point start = Clock::now();
    const bool finished = run(std::move(arguments), kill_after);
    if (!kill_after) usual_life_ += (Clock::now() - start - usual_life_) / 8;
    if (!finished) {
      --campaign_.kills_left;
      ++counts_.kills[phase.name];
    }
    return finished;
  }

  /// Both differ from the last run's. Each doubling of the workers, up to 64, is about as likely as any other.
  void draw_resources() {
    for (const std::size_t before = workers_; workers_ == before;) workers_ = 1 + roll(std::size_t{2} << roll(6));
    memory_limit_ = (memory_limit_ + 1 + roll(kMemoryLimits.size() - 1)) % kMemoryLimits.size();
  }

  std::size_t roll(std::size_t sides) { return random_() % sides; }

  Campaign& campaign_;
  std::mt19937_64 random_;
  std::size_t workers_ = 0;
  std::size_t memory_limit_ = 0;
  Clock::duration usual_life_ = std::chrono::milliseconds(100);  // It is a moving mean of how long runs last.
  std::string history_;
  Counts counts_;
};

Lines undisturbed_lines(const std::string& program) {
  const Scratch output;
  run({program, kNumbers, "--output=" + output.path("out")});
  Lines lines = lines_by_window(published(output));
  if (lines.empty()) throw std::runtime_error("the undisturbed run wrote nothing");
  return lines;
}

Counts run_campaign(const std::string& program, int kills) {
  Campaign campaign{program, undisturbed_lines(program), kills};
  // A job spends much of its life waiting for the disk or in its slow step, so there are more jobs than cores.
  const int threads =
      std::clamp(kills / 100, 1, 2 * static_cast<int>(std::max(std::thread::hardware_concurrency(), 1U)));
  std::vector<std::future<Counts>> killers;
  killers.reserve(static_cast<std::size_t>(threads));
  for (int thread = 0; thread < threads; ++thread) {
    const auto seed = static_cast<std::uint64_t>(kills) + static_cast<std::uint64_t>(thread);
    killers.push_back(std::async(std::launch::async, [&campaign, seed] { return Killer(campaign, seed).run_jobs(); }));
  }
  Counts total;
  for (std::future<Counts>& killer : killers) total.add(killer.get());
  return total;
}

void report(const Counts& counts) {
  int kills = 0;
  for (const auto& [phase, count] : counts.kills) kills += count;
  fmt::print("{} kills of {} jobs, all with exact output\n", kills, counts.jobs);
  fmt::print("{} checkpoints; {} resumes, {} of them with a saved queue; {} killed runs had taken a checkpoint\n",
             counts.checkpoints, counts.resumes, counts.resumes_with_backlog, counts.kills_after_checkpoint);
  for (const auto& [phase, count] : counts.kills) fmt::print("  {:5} {}\n", count, phase);

  // With this many kills, each case must have come up, or the campaign has stopped testing it.
  constexpr int kEnoughForAll = 500;
  if (kills < kEnoughForAll) return;
  if (counts.resumes_with_backlog == 0) throw std::runtime_error("no run resumed a saved queue");
  for (const Phase& phase : kPhases) {
    if (!counts.kills.contains(phase.name)) throw std::runtime_error(fmt::format("no kill came {}", phase.name));
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const std::span arguments(argv, static_cast<std::size_t>(argc));
    if (arguments.size() != 3) throw std::runtime_error("usage: kill_campaign CRASH_JOB KILLS");
    report(run_campaign(arguments[1], std::stoi(arguments[2])));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "FAILED: %s\n", error.what());
    return 1;
  }
}
