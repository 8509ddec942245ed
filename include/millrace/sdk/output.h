#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "millrace/sdk/pcollection.h"
#include "millrace/stage/operator.h"

// What a function can ask for, by the type of a parameter. Each is valid only during that call.
namespace millrace {
namespace detail {

/// Text may be emitted as a view, since the element copies it.
template <class Value, class T>
concept Emittable = std::is_convertible_v<Value, T> ||
                    (Shaped<T, Shape::kText, Shape::kBytes> && std::is_convertible_v<Value, std::string_view>);

}  // namespace detail

/// Where a function emits its results. The function asks for it as a parameter, which is valid only during that call.
template <class T>
class Output {
 public:
  using Element = T;

  explicit Output(stage::Outlet& outlet) : outlet_(&outlet) {}

  /// With the timestamp and window of the input.
  template <detail::Emittable<T> Value = T>
  void emit(Value&& value) const {
    outlet_->emplace<T>(std::forward<Value>(value));
  }

  /// With a timestamp that is no earlier than the input's.
  template <detail::Emittable<T> Value = T>
  void emit_at(Timestamp time, Value&& value) const {
    outlet_->emit_at(time, [&] { outlet_->emplace<T>(std::forward<Value>(value)); });
  }

  /// As `emit`, for elements with buffers that are worth using again. `fill(T&)` must set every field, since it may get
  /// an element that was emitted earlier.
  template <class Fill>
  void emit_filled(const Fill& fill) const {
    outlet_->refill<T>(fill);
  }

  /// For a reader that fills many elements at once. `fill(std::span<T>)` returns how many of those it has set, and
  /// `make()` gives a new one where none can be used again.
  template <class Make, class Fill>
  void emit_filled_many(const Make& make, const Fill& fill) const {
    outlet_->refill_many<T>(make, fill);
  }

  template <class Fill>
  void emit_filled_at(Timestamp time, const Fill& fill) const {
    outlet_->emit_at(time, [&] { outlet_->refill<T>(fill); });
  }

  /// For an element that was kept from earlier in the bundle, whose window is no longer the current one.
  template <detail::Emittable<T> Value = T>
  void emit_in(const Window& window, Timestamp time, Value&& value) const {
    emit_stamped(outlet_->stamp_in(window, time), std::forward<Value>(value));
  }

  /// The same, in the pane that the element came in.
  template <detail::Emittable<T> Value = T>
  void emit_in(const Stamp& stamp, Value&& value) const {
    Stamp checked = outlet_->stamp_in(stamp.window, stamp.time);
    checked.pane = stamp.pane;
    emit_stamped(checked, std::forward<Value>(value));
  }

  /// For a reader of files: runs `emit`, so that a later step's error about what it emits can say where that was read.
  void emit_traced(const stage::PlaceFinder& find_place, const std::function<void()>& emit) const {
    outlet_->emit_traced(find_place, emit);
  }

  /// For the library's own steps.
  stage::Outlet& outlet() const { return *outlet_; }

 private:
  template <class Value>
  void emit_stamped(const Stamp& stamp, Value&& value) const {
    T element(std::forward<Value>(value));  // First, since it may throw.
    const Stamp current = outlet_->stamp();
    outlet_->set_stamp(stamp);
    outlet_->emplace<T>(std::move(element));
    outlet_->set_stamp(current);
  }

  stage::Outlet* outlet_;
};

/// The outputs of a step with output tags.
class MultiOutput {
 public:
  explicit MultiOutput(const stage::Operator& step) : step_(&step) {}

  template <class T>
  Output<T> operator[](const TupleTag<T>& tag) const {
    stage::Outlet& outlet = *step_->outputs()[detail::output_index(step_->step(), tag.name())];
    if (&outlet.type() != &detail::element_type<T>()) {
      detail::require_tag_type(tag.name(), outlet.type(), detail::element_type<T>());
    }
    return Output<T>(outlet);
  }

 private:
  const stage::Operator* step_;
};

/// Lets a source acknowledge what it has read.
class BundleFinalizer {
 public:
  explicit BundleFinalizer(stage::Host& host) : host_(&host) {}

  /// `finalize` runs once a checkpoint holds this call's results or, with no checkpoints, when the
  /// bundle ends. It is best effort: a crash may skip it, and an exception is only logged.
  void after_commit(std::function<void()> finalize) const { host_->after_commit(std::move(finalize)); }

  /// The same but later, with or without checkpoints: once this call's output has been through every step that does not
  /// keep it, steps with stable input included, and the watermark of all has passed `through`, if that is given. On
  /// other runners than the embedded one, this is `after_commit`.
  void after_delivery(std::optional<Timestamp> through, std::function<void()> finalize) const {
    host_->after_delivery(through, std::move(finalize));
  }

  /// Asks the embedded runner not to wait out the checkpoint interval.
  void request_commit() const { host_->request_commit(); }

 private:
  stage::Host* host_;
};

/// What one worker's instance of a step may hold back, within the job's memory limit.
struct MemoryBudget {
  std::size_t buffer_bytes;
};

/// Lets a step undo its effects, such as temporary files, if the job fails or is cancelled.
class AbortHandlers {
 public:
  explicit AbortHandlers(stage::Host& host) : host_(&host) {}

  /// `cleanup` runs after all steps have stopped, so it must own what it uses. A checkpoint forgets it, since the next
  /// run needs what the checkpoint refers to.
  void add(std::function<void()> cleanup) const { host_->on_abort(std::move(cleanup)); }

  /// For a step that waits, as between attempts. It ends early, by throwing, if the job fails or is cancelled.
  void sleep_for(Duration delay) const { host_->sleep_for(delay); }

 private:
  stage::Host* host_;
};

}  // namespace millrace
