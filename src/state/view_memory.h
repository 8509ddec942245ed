#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "millrace/graph/graph.h"

namespace millrace::state {

/// The memory that all of a job's views share. It decides which stay in memory: any that fit, first come first served,
/// but each view step may always keep a little, so that a large one never forces a small one to disk. Thread-safe.
class ViewMemory {
 public:
  /// Some bytes that count against a view step while it lives.
  class Charge {
   public:
    Charge(std::shared_ptr<ViewMemory> memory, graph::StepId step) : memory_(std::move(memory)), step_(step) {}
    Charge(Charge&&) noexcept = default;
    Charge& operator=(Charge&&) = delete;
    ~Charge();

    void set(std::size_t bytes);
    std::size_t bytes() const { return bytes_; }

   private:
    std::shared_ptr<ViewMemory> memory_;
    graph::StepId step_;
    std::size_t bytes_ = 0;
  };

  ViewMemory(std::size_t bytes, const graph::Graph& graph);

  std::size_t bytes_of(graph::StepId step) const { return accounts_.at(step).bytes; }
  bool is_exceeded_by(graph::StepId step) const { return used_ > capacity_ && bytes_of(step) > share(8); }

  /// What each view step may gather before it writes to disk.
  std::size_t buffer_bytes() const;

  /// The most for the directory of one view on disk.
  std::size_t directory_bytes() const;

  /// What a reader may hold decoded before it is warned.
  std::size_t reader_bytes() const;

  /// Only a step's first warning is logged.
  void warn(graph::StepId step, std::string_view cause);

 private:
  struct Account {
    PipelineError::Details place;
    std::atomic<std::size_t> bytes = 0;
    std::atomic<bool> has_warned = false;
  };

  /// One view step's part of a fraction of the capacity.
  std::size_t share(std::size_t denominator) const { return capacity_ / denominator / accounts_.size(); }

  std::size_t capacity_;
  std::atomic<std::size_t> used_ = 0;
  std::map<graph::StepId, Account> accounts_;
};

}  // namespace millrace::state
