#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <variant>

#include "connectors/aws/event_decoder.h"
#include "millrace/base/mutex.h"
#include "millrace/base/time.h"

namespace millrace::aws {

/// Counts the memory of the events that are arriving or waiting. Thread-safe, and it outlives its reservations.
class EventBudget {
 public:
  struct Release {
    void operator()(EventBudget* budget) const;
    std::size_t bytes;
  };
  using Reservation = std::unique_ptr<EventBudget, Release>;

  /// Calls `on_room` whenever the budget stops being full.
  EventBudget(std::size_t most_bytes, std::function<void()> on_room)
      : most_bytes_(most_bytes), on_room_(std::move(on_room)) {}

  /// The last event to be let in may be of any size, so that none is too large for the budget.
  bool has_room() const { return reserved_ == 0 || reserved_ < most_bytes_; }

  Reservation reserve(std::size_t bytes);

 private:
  const std::size_t most_bytes_;
  const std::function<void()> on_room_;
  std::atomic<std::size_t> reserved_ = 0;
};

struct Event {
  EventMessage message;
  Timestamp sent_after;  ///< By the service's clock, it was sent no earlier than this.
  EventBudget::Reservation memory;
};

/// Says how a reply ended.
struct EventStreamEnd {
  int status = 0;
  std::string body{};     ///< It is kept only if the status is not 200.
  std::string failure{};  ///< Says why the reply did not come, or broke off. It is empty if the reply was whole.
};

/// Holds what has come in reply to one request until the caller takes it. Thread-safe.
class EventInbox {
 public:
  /// It is nothing, or an event, or the end, which follows the last event.
  using Item = std::variant<std::monostate, Event, EventStreamEnd>;

  void put(Item item);
  Item take();

  /// The size of the next event's payload, or 0 if no event is waiting.
  std::size_t next_bytes();

 private:
  detail::Mutex mutex_;
  std::deque<Item> items_ MILLRACE_GUARDED_BY(mutex_);
};

}  // namespace millrace::aws
