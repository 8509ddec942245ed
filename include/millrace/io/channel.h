#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "millrace/base/log.h"
#include "millrace/transforms/sources.h"

// For a pipeline inside a server: a way in from any thread, and a way out.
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

  /// Returns false rather than wait.
  bool try_push(T value, Timestamp time = wall_time()) const { return add({std::move(value), time}, false); }

  /// Promises that nothing earlier than `time` will be pushed from now on. Nothing else moves the watermark.
  bool advance_watermark(Timestamp time) const { return add({std::nullopt, time}, true); }

  /// Ends the collection, once what is queued has been read.
  void close() const { state_->close(); }

  auto read(SourceLine line = SourceLine::current()) const {
    return detail::Composite("ReadChannel", line, [state = state_](const PBegin& pipeline) {
      if (const std::scoped_lock lock(state->mutex); std::exchange(state->has_reader, true)) {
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
    std::optional<T> value;  ///< Empty for a watermark.
    Timestamp time;
  };

  struct State {
    void close() {
      {
        const std::scoped_lock lock(mutex);
        closed = true;
      }
      has_room.notify_all();
      readable.notify();
    }

    void report_unread() {
      std::unique_lock lock(mutex);
      const auto unread = std::ranges::count_if(items, [](const Item& item) { return item.value.has_value(); });
      lock.unlock();
      if (unread != 0)
        log(LogLevel::kWarning, "the job ended without reading " + std::to_string(unread) + " of a channel's elements");
    }

    std::mutex mutex;
    std::condition_variable has_room;
    Signal readable;
    std::deque<Item> items;
    std::size_t capacity = 0;
    bool closed = false;
    bool has_reader = false;
  };

  struct ReadFn {
    static constexpr bool kSharesMemory = true;

    static Unit initial_restriction(const Bytes&) { return {}; }

    Continuation process(const Bytes&, CursorTracker<Unit>&, ManualWatermark& watermark, const CheckpointInfo& run,
                         Output<T>& out) const {
      std::unique_lock lock(state->mutex);
      std::deque<Item> items = std::exchange(state->items, {});
      // On the last turn it takes nothing more, so that a stop or a drain loses nothing that was pushed.
      const bool was_closed = std::exchange(state->closed, state->closed || run.is_last_turn);
      lock.unlock();
      state->has_room.notify_all();
      for (Item& item : items) {
        if (item.value) {
          out.emit_at(item.time, std::move(*item.value));
        } else {
          watermark.advance_to(item.time);
        }
      }
      // A job that is stopping may be resumed, and must then go on reading, from the next process's channel.
      if (was_closed && !run.is_last_turn) return Continuation::done();
      return Continuation::resume_after(std::chrono::hours(1)).or_when(state->readable);
    }

    std::shared_ptr<State> state;
  };

  bool add(Item item, bool waits) const {
    std::unique_lock lock(state_->mutex);
    const auto is_ready = [this] { return state_->closed || state_->items.size() < state_->capacity; };
    if (waits) state_->has_room.wait(lock, is_ready);
    if (state_->closed || !is_ready()) return false;
    const bool was_empty = state_->items.empty();
    state_->items.push_back(std::move(item));
    lock.unlock();
    if (was_empty) state_->readable.notify();
    return true;
  }

  std::shared_ptr<State> state_;
};

namespace detail {

template <class Fn, class T>
struct CallbackFn {
  static constexpr bool kSharesMemory = true;

  void process(const T& element, Timestamp time, const Window& window, const Pane& pane) const {
    const std::scoped_lock lock(*mutex);
    if constexpr (std::is_invocable_v<Fn&, const T&, Timestamp, const Window&, const Pane&>)
      (*fn)(element, time, window, pane);
    else if constexpr (std::is_invocable_v<Fn&, const T&, Timestamp, const Window&>) (*fn)(element, time, window);
    else if constexpr (std::is_invocable_v<Fn&, const T&, Timestamp>) (*fn)(element, time);
    else (*fn)(element);
  }

  std::shared_ptr<Fn> fn;
  std::shared_ptr<std::mutex> mutex = std::make_shared<std::mutex>();
};

}  // namespace detail

/// Calls `fn` with each element, on the job's threads but one call at a time, so that it needs no lock of its own.
/// After the element, it may take a `Timestamp`, a `Window` and a `Pane`, in that order.
template <class Fn>
auto Callback(Fn fn, SourceLine line = SourceLine::current()) {
  return detail::Composite("Callback", line,
                           [fn = std::make_shared<Fn>(std::move(fn))]<class T>(const PCollection<T>& input) {
                             return ParDo(detail::CallbackFn<Fn, T>{fn}).expand(input);
                           });
}

}  // namespace millrace
