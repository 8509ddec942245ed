// What the pipelines of fixture_job share. Released checkpoints know their steps by name and their state by type, so
// change neither in a pipeline that has a fixture: add another pipeline. They use only the public API, so that they
// also compile against an earlier release.
#pragma once

#include <millrace/millrace.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <string>

namespace fixtures {

namespace mr = millrace;
using namespace std::chrono_literals;

struct Options {
  std::string pipeline;
  std::string run;
  std::string input;
  std::string commands;
  std::int64_t stop_after = 0;
  bool crash_after_commit = false;
  bool crash_in_output = false;
  std::string brokers;
  std::string aws_url;

  void declare(mr::Flags& flags) {
    flags.add("pipeline", pipeline, "Which pipeline").required();
    flags.add("run", run, "The label of this run, which marks each element that it reads").required();
    flags.add("input", input, "A pattern of files");
    flags.add("commands", commands, "A file of commands, which the test appends to").required();
    flags.add("stop_after", stop_after, "Stop once this many elements are read");
    flags.add("crash_after_commit", crash_after_commit, "Exit as soon as a checkpoint holds an element");
    flags.add("crash_in_output", crash_in_output, "Exit when a batch with elements reaches its output");
    flags.add("aws_url", aws_url, "Of Kinesis and DynamoDB");
    flags.add("brokers", brokers, "Of Kafka");
  }
};

/// An input, marked with the run that read it.
struct Item {
  std::int64_t id = 0;
  std::string key;
  std::string run;
};

/// The exit status of a crash that a test asked for.
inline constexpr int kCrashStatus = 9;

/// A job under construction, and what the commands act on once it runs.
class Job {
 public:
  explicit Job(const mr::PipelineOptions& all) : pipeline(all), options(all.as<Options>()) {}

  /// Makes items of numbers, whose keys are "k0", "k1" and "k2" in turn. It also counts them, and stops or crashes the
  /// job as the options say.
  mr::PCollection<Item> mark(const mr::PCollection<std::int64_t>& ids);

  /// The items that the commands push to a channel. Each channel has a name.
  mr::PCollection<Item> read_channel(const std::string& name = "Main");

  /// Runs the pipeline and obeys the commands, until the job ends.
  void run();

  mr::Pipeline pipeline;
  const Options options;
  std::function<void(const mr::PipelineResult&)> when_done;

 private:
  void obey(const std::string& command, const mr::PipelineResult& result);

  std::map<std::string, mr::Channel<std::int64_t>> channels_;
  std::atomic<std::int64_t> read_ = 0;
  std::atomic<bool> is_stopping_ = false;
};

/// Such as "7:old".
std::string to_text(const Item& item);

/// Prints a line at once, since the job may be about to crash.
void print_line(const std::string& line);

/// Prints each result as "NAME WINDOW_START TEXT", with the start in seconds or as "global".
void print_results(const std::string& name, const mr::PCollection<std::string>& results);

/// Each key's items in each window, as "KEY ITEM ITEM ...". The grouping has this name.
mr::PCollection<std::string> group_items(const std::string& name, const mr::PCollection<Item>& items);

mr::PCollection<mr::KV<std::string, Item>> by_key(const mr::PCollection<Item>& items);
mr::PCollection<mr::KV<std::string, std::int64_t>> ids_by_key(const mr::PCollection<Item>& items);

inline mr::Timestamp at_second(std::int64_t second) { return mr::Timestamp(std::chrono::seconds(second)); }

using Pipelines = std::map<std::string, void (*)(Job&)>;

Pipelines source_pipelines();
Pipelines sink_pipelines();
Pipelines grouping_pipelines();
Pipelines state_pipelines();
Pipelines dstream_pipelines();

}  // namespace fixtures
