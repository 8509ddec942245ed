// The program that writes the fixtures of checkpoints, and resumes from them.
#include "fixture_job.h"

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <sstream>
#include <stdexcept>

namespace fixtures {

mr::PCollection<Item> Job::mark(const mr::PCollection<std::int64_t>& ids) {
  const auto to_item = [this](std::int64_t id, mr::BundleFinalizer& finalizer) {
    // Finalizers run once a checkpoint is durable, and before the sinks publish what it holds.
    if (options.crash_after_commit) finalizer.after_commit([] { std::_Exit(kCrashStatus); });
    if (++read_ == options.stop_after) is_stopping_.wait(false);
    return Item{id, fmt::format("k{}", id % 3), options.run};
  };
  return ids | mr::Map(to_item);
}

mr::PCollection<Item> Job::read_channel(const std::string& name) {
  return mark(pipeline | mr::named(name, channels_[name].read()));
}

void Job::obey(const std::string& command, const mr::PipelineResult& result) {
  std::istringstream words(command);
  std::string verb;
  std::string channel;
  std::int64_t second = 0;
  words >> verb >> channel >> second;
  if (verb == "push") {
    for (std::int64_t id = 0; words >> id;) channels_.at(channel).push(id, at_second(second));
  } else if (verb == "watermark") {
    channels_.at(channel).advance_watermark(at_second(second));
  } else if (verb == "close") {
    channels_.at(channel).close();
  } else if (verb == "stop") {
    result.stop();
  } else if (verb == "drain") {
    result.drain();
  } else {
    throw std::invalid_argument("unknown command: " + command);
  }
}

void Job::run() {
  const mr::PipelineResult result = pipeline.run();
  std::ifstream commands(options.commands);
  std::string unread;
  std::int64_t reported = 0;
  while (result.wait_until_finish(5ms) == mr::JobState::kRunning) {
    if (const std::int64_t read = read_; read != reported) {
      fmt::print(stderr, "read {} items\n", read);
      reported = read;
    }
    if (options.stop_after != 0 && reported >= options.stop_after) {
      result.stop();
      is_stopping_ = true;
      is_stopping_.notify_all();
    }
    unread.append(std::istreambuf_iterator<char>(commands), {});
    for (std::size_t end = unread.find('\n'); end != std::string::npos; end = unread.find('\n')) {
      obey(unread.substr(0, end), result);
      unread.erase(0, end + 1);
    }
  }
  fmt::print(stderr, "read {} items\n", read_.load());
  if (when_done && result.state() == mr::JobState::kDone) when_done(result);
}

std::string to_text(const Item& item) { return fmt::format("{}:{}", item.id, item.run); }

void print_line(const std::string& line) {
  fmt::print("{}\n", line);
  if (std::fflush(stdout) != 0) throw std::runtime_error("cannot print");
}

void print_results(const std::string& name, const mr::PCollection<std::string>& results) {
  results | mr::ParDo([name](const std::string& text, const mr::Window& window) {
    const std::string start = window == mr::Window() ? "global" : std::to_string(window.start.time_since_epoch() / 1s);
    print_line(fmt::format("{} {} {}", name, start, text));
  });
}

mr::PCollection<mr::KV<std::string, Item>> by_key(const mr::PCollection<Item>& items) {
  return items | mr::Map([](const Item& item) { return mr::KV{item.key, item}; });
}

mr::PCollection<mr::KV<std::string, std::int64_t>> ids_by_key(const mr::PCollection<Item>& items) {
  return items | mr::Map([](const Item& item) { return mr::KV{item.key, item.id}; });
}

mr::PCollection<std::string> group_items(const std::string& name, const mr::PCollection<Item>& items) {
  return by_key(items) | mr::named(name, mr::GroupByKey()) |
         mr::Map([](const mr::KV<std::string, mr::Iterable<Item>>& group) {
           std::string text = group.key;
           for (const Item& item : group.value) text += " " + to_text(item);
           return text;
         });
}

}  // namespace fixtures

int main(int argc, char** argv) {
  using namespace fixtures;
  try {
    Pipelines pipelines;
    for (auto more : {source_pipelines, sink_pipelines, grouping_pipelines, state_pipelines, dstream_pipelines})
      pipelines.merge(more());
    Job job(mr::PipelineOptions::from_args<Options>(argc, argv));
    pipelines.at(job.options.pipeline)(job);
    job.run();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
