#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "millrace/base/log.h"
#include "millrace/base/mutex.h"
#include "millrace/transforms/sources.h"

// A pipeline inside a server takes its input from any thread through a `Channel`, and gives its output to a `Callback`.
namespace millrace {

/// A bounded queue that one pipeline reads as an unbounded collection. Copies are the same channel. Thread-safe.
///
/// A checkpoint does not hold what is still queued, nor can it be asked for again: a crash loses that, and whatever was
/// read since the last checkpoint. A stop loses nothing, since with no checkpoints it drains the job.
template <class T>
class Channel {
 public:
  explicit Channel(std::size_t capacity = 4096) : state_(std::make_shared<State>()) {
    state_->capacity = std::max<std::size_t>(capacity, 1);
  }

  /// Waits while the channel is full. Returns false if it is closed, which it is once its job is ending.
  bool push(T value, Timestamp time = wall_time()) const { return add({std::move(value), time}, true); }

  /// Pushes if there is room, and otherwise returns false at once.
  bool try_push(T value, Timestamp time = wall_time()) const { return add({std::move(value), time}, false); }

  /// Promises that nothing earlier than `time` will be pushed from now on. Nothing else moves the watermark.
  bool advance_watermark(Timestamp time) const { return add({std::nullopt, time}, true); }

  /// Ends the collection, once what is queued has been read.
  void close() const { state_->close(); }

  /// Returns the source of the channel's elements, to apply to a pipeline.
  auto read(SourceLine line = SourceLine::current()) const {
    return detail::Composite("ReadChannel", line, [state = state_](const PBegin& pipeline) {
      if (const detail::Lock lock(state->mutex); std::exchange(state->has_reader, true)) {
        builder_of(pipeline).refuse("this channel is read already; branch that collection instead");
      }
      builder_of(pipeline).note_volatile_source();
      // A run that only finishes an interrupted drain reads nothing.
      builder_of(pipeline).on_resume([state](const CheckpointInfo& run) {
        if (run.is_last_turn) state->close();
      });
      builder_of(pipeline).on_end([state] {
        state->close();
        state->report_unread();
      });
      return pipeline | Impulse() | named("Read", ParDo(ReadFn{state}));
    });
  }

 private:
  struct Item {
    std::optional<T> value;  ///< An item with no value moves the watermark.
    Timestamp time;
  };

  struct State {
    void close() {
      {
        const detail::Lock lock(mutex);
        closed = true;
      }
      has_room.notify_all();
      readable.notify();
    }

    void report_unread() {
      detail::Lock lock(mutex);
      const auto is_element = [](const Item& item) { return item.value.has_value(); };
      const auto unread = std::ranges::count_if(left_over, is_element) + std::ranges::count_if(items, is_element);
      lock.unlock();
      if (unread != 0)
        log(LogLevel::kWarning, "the job ended without reading " + std::to_string(unread) + " of a channel's elements");
    }

    std::size_t capacity = 0;
    Signal readable;
    detail::Mutex mutex;
    std::condition_variable has_room;
    std::deque<Item> items MILLRACE_GUARDED_BY(mutex);

    /// What the reader took but had no time to emit. It takes no more until these are gone, which bounds the channel.
    std::deque<Item> left_over MILLRACE_GUARDED_BY(mutex);
    bool closed MILLRACE_GUARDED_BY(mutex) = false;
    bool has_reader MILLRACE_GUARDED_BY(mutex) = false;
  };

  struct ReadFn {
    static constexpr bool kSharesMemory = true;

    static Unit initial_restriction(const Bytes&) { return {}; }

    Continuation process(const Bytes&, CursorTracker<Unit>& tracker, ManualWatermark& watermark,
                         const CheckpointInfo& run, Output<T>& out) const {
      detail::Lock lock(state->mutex);
      std::deque<Item> items = std::exchange(state->left_over, {});
      if (items.empty()) {
        items.swap(state->items);
      } else if (run.is_last_turn) {
        for (Item& item : std::exchange(state->items, {})) items.push_back(std::move(item));
      }
      const bool has_more = !state->items.empty();
      const bool was_closed = state->closed;
      // On the last turn it takes nothing more, so that a stop or a drain loses nothing that was pushed.
      if (run.is_last_turn) state->closed = true;
      lock.unlock();
      state->has_room.notify_all();
      while (!items.empty()) {
        Item& item = items.front();
        if (item.value) {
          out.emit_at(item.time, std::move(*item.value));
        } else {
          watermark.advance_to(item.time);
        }
        items.pop_front();
        if (!run.is_last_turn && tracker.should_yield()) break;
      }
      if (!items.empty() || has_more) {
        const detail::Lock keeping(state->mutex);
        state->left_over = std::move(items);
        return Continuation::resume();
      }
      // A job that is stopping may be resumed, and must then go on reading, from the next process's channel.
      if (was_closed && !run.is_last_turn) return Continuation::done();
      return Continuation::resume_after(std::chrono::hours(1)).or_when(state->readable);
    }

    std::shared_ptr<State> state;
  };

  bool add(Item item, bool waits) const {
    detail::Lock lock(state_->mutex);
    while (!state_->closed && state_->items.size() >= state_->capacity) {
      if (!waits) return false;
      state_->has_room.wait(lock.native());
    }
    if (state_->closed) return false;
    const bool was_empty = state_->items.empty();
    state_->items.push_back(std::move(item));
    lock.unlock();
    if (was_empty) state_->readable.notify();
    return true;
  }

  std::shared_ptr<State> state_;
};

namespace detail {

/// A user's function that all workers share, and call one at a time.
template <class Fn>
struct SharedCallback {
  explicit SharedCallback(Fn callback) : fn(std::move(callback)) {}

  Mutex mutex;
  Fn fn MILLRACE_GUARDED_BY(mutex);
};

template <class Fn, class T>
struct CallbackFn {
  static constexpr bool kSharesMemory = true;

  void process(const T& element, Timestamp time, const Window& window, const Pane& pane) const {
    const Lock lock(shared->mutex);
    if constexpr (std::is_invocable_v<Fn&, const T&, Timestamp, const Window&, const Pane&>)
      shared->fn(element, time, window, pane);
    else if constexpr (std::is_invocable_v<Fn&, const T&, Timestamp, const Window&>) shared->fn(element, time, window);
    else if constexpr (std::is_invocable_v<Fn&, const T&, Timestamp>) shared->fn(element, time);
    else shared->fn(element);
  }

  std::shared_ptr<SharedCallback<Fn>> shared;
};

}  // namespace detail

/// Calls `fn` with each element, on the job's threads but one call at a time, so that it needs no lock of its own.
/// After the element, it may take a `Timestamp`, a `Window` and a `Pane`, in that order.
template <class Fn>
auto Callback(Fn fn, SourceLine line = SourceLine::current()) {
  const auto shared = std::make_shared<detail::SharedCallback<Fn>>(std::move(fn));
  return detail::Composite("Callback", line, [shared]<class T>(const PCollection<T>& input) {
    return ParDo(detail::CallbackFn<Fn, T>{shared}).expand(input);
  });
}

}  // namespace millrace
