#pragma once

#include <gmock/gmock.h>
#include <millrace/millrace.h>
#include <millrace/testing.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "millrace/base/mutex.h"
#include "support/errors.h"

namespace millrace::test {

using Number = std::int64_t;
using Strings = std::vector<std::string>;

/// Long enough that only a hang reaches it, even under a sanitizer on a busy machine.
inline constexpr std::chrono::seconds kPatience{120};

/// How many seeds a random test tries: `usual`, or more in a soak.
inline std::uint64_t random_cases(std::uint64_t usual) {
  const char* scale = std::getenv("MILLRACE_TEST_SCALE");  // NOLINT(concurrency-mt-unsafe): nothing sets it.
  return scale == nullptr ? usual : usual * std::stoull(scale);
}

inline Timestamp at(Number milliseconds) { return Timestamp(Duration(milliseconds)); }
inline Number milliseconds_of(Timestamp time) { return time.time_since_epoch().count(); }
inline Window window_from(Number start, Number end) { return {at(start), at(end)}; }

/// Waits for what other threads will bring about.
template <class Condition>
void eventually(const Condition& holds) {
  const auto give_up = std::chrono::steady_clock::now() + kPatience;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > give_up) throw std::runtime_error("the awaited condition never held");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

inline PipelineOptions tiny_budget(std::size_t workers) { return {.workers = workers, .memory_limit = KiB(32)}; }

/// Engines that take different paths through the same pipeline.
inline std::vector<PipelineOptions> engine_shapes() {
  return {
      {.workers = 1, .job_name = "one worker"},
      {.workers = 2, .job_name = "batches of one", .tuning = {.batch_size = 1}},
      {.workers = 1, .memory_limit = KiB(16), .job_name = "one worker, tiny budget"},
      {.workers = 5, .memory_limit = KiB(64), .job_name = "five workers, tiny budget", .tuning = {.slice_bytes = 1024}},
      {.workers = 3,
       .memory_limit = KiB(256),
       .job_name = "scrambled",
       .tuning = {.batch_size = 7, .scramble_seed = 5}}};
}

template <class T>
std::vector<T> sorted(std::vector<T> values) {
  std::sort(values.begin(), values.end());
  return values;
}

/// Runs the pipeline, and returns a collection's elements in order.
template <class T>
std::vector<T> run_sorted(Pipeline& p, const PCollection<T>& collection) {
  const auto collected = collection | Collect();
  return sorted(p.run().get(collected));
}

inline std::string failure_of(Pipeline& p) {
  return message_of<PipelineError>([&] { p.run().wait_until_finish(); });
}

/// Holds each arriving thread until `count` different ones have arrived, which proves that they work at once.
class Rendezvous {
 public:
  explicit Rendezvous(std::size_t count) : count_(count) {}

  void arrive() {
    detail::Lock lock(mutex_);
    threads_.insert(std::this_thread::get_id());
    arrived_.notify_all();
    if (!arrived_.wait_for(lock.native(), kPatience,
                           [this]() MILLRACE_REQUIRES(mutex_) { return threads_.size() >= count_; })) {
      throw std::runtime_error("too few workers took part");
    }
  }

 private:
  std::size_t count_;
  detail::Mutex mutex_;
  std::condition_variable arrived_;
  std::set<std::thread::id> threads_ MILLRACE_GUARDED_BY(mutex_);
};

/// Gathers the log's warnings and errors while it lives.
class CapturedLog {
 public:
  CapturedLog()
      : former_(set_log_sink([this](LogLevel level, std::string_view message) {
          if (level != LogLevel::kInfo) text_.append(message).append("\n");
        })) {}
  CapturedLog(const CapturedLog&) = delete;
  CapturedLog& operator=(const CapturedLog&) = delete;
  ~CapturedLog() { set_log_sink(std::move(former_)); }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
  LogSink former_;
};

}  // namespace millrace::test
