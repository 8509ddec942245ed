#pragma once

#include <optional>
#include <type_traits>
#include <utility>

#include "millrace/transforms/triggers.h"
#include "millrace/transforms/window_fns.h"

namespace millrace {
namespace detail {

struct KeepWindows {};

/// What a `WindowInto` changes. The rest stays as the input has it.
struct WindowSettings {
  graph::CollectionId add_step(graph::Builder& builder, graph::CollectionId input,
                               std::optional<WindowFnPointer> window_fn) const;

  std::optional<Trigger> trigger{};
  std::optional<Duration> allowed_lateness{};
  std::optional<bool> accumulating{};
  std::optional<TimestampCombiner> timestamp_combiner{};
};

}  // namespace detail

/// Places each element in windows by its timestamp, and says when the groupings that follow emit them. With no
/// windows given, it keeps those that the elements are in.
template <class Windows = detail::KeepWindows>
class WindowInto : public LibraryTransform {
 public:
  explicit WindowInto(Windows windows = {}, SourceLine line = SourceLine::current())
      : LibraryTransform("WindowInto", line), windows_(std::move(windows)) {}

  /// A trigger needs `accumulating()` or `discarding()` too and, outside the global window, an allowed lateness.
  [[nodiscard]] WindowInto triggering(Trigger trigger) const { return with(&Settings::trigger, std::move(trigger)); }

  /// How long after its end a window still takes elements.
  [[nodiscard]] WindowInto with_allowed_lateness(Duration lateness) const {
    return with(&Settings::allowed_lateness, lateness);
  }

  /// Whether each pane repeats the elements of the earlier ones.
  [[nodiscard]] WindowInto accumulating() const { return with(&Settings::accumulating, true); }

  /// Each pane has only the elements that came since the one before.
  [[nodiscard]] WindowInto discarding() const { return with(&Settings::accumulating, false); }

  /// Chooses a pane's timestamp, which by default is its window's last millisecond.
  [[nodiscard]] WindowInto with_timestamp_combiner(TimestampCombiner combiner) const {
    return with(&Settings::timestamp_combiner, combiner);
  }

  template <class T>
  auto expand(const PCollection<T>& input) const {
    graph::Builder& builder = builder_of(input);
    std::optional<detail::WindowFnPointer> window_fn;
    if constexpr (requires { detail::make_window_fn(builder, windows_); }) {
      window_fn = detail::make_window_fn(builder, windows_);
    } else if constexpr (detail::UserWindows<Windows, T>) {
      window_fn = std::make_shared<detail::UserWindowFn<Windows, T>>(windows_);
    } else {
      static_assert(std::is_same_v<Windows, detail::KeepWindows>,
                    "WindowInto: windows of your own need std::string name() const and Window assign(const T&, "
                    "Timestamp) const.");
    }
    return PCollection<T>(input.pipeline(), settings_.add_step(builder, input.id(), std::move(window_fn)));
  }

 private:
  using Settings = detail::WindowSettings;

  template <class Value>
  WindowInto with(std::optional<Value> Settings::* setting, Value value) const {
    WindowInto copy = *this;
    copy.settings_.*setting = std::move(value);
    return copy;
  }

  Windows windows_;
  Settings settings_;
};

/// The result of `SplitLate`.
template <class T>
struct OnTimeAndLate {
  PCollection<T> on_time;
  PCollection<T> late;  ///< These elements are in the global window.
};

/// Sets apart the elements whose windows have expired, which a grouping or a stateful step would drop. None of the
/// rest is dropped by one that follows.
class SplitLate : public LibraryTransform {
 public:
  explicit SplitLate(SourceLine line = SourceLine::current()) : LibraryTransform("SplitLate", line) {}

  /// Sets apart every element that is behind the watermark, which a step that goes by time order would drop.
  [[nodiscard]] SplitLate by_timestamp() const {
    SplitLate copy = *this;
    copy.operation_.by_timestamp = true;
    return copy;
  }

  template <class T>
  OnTimeAndLate<T> expand(const PCollection<T>& input) const {
    const auto on_time = detail::add_step<T>(input.pipeline(), {.operation = operation_, .inputs = {input.id()}});
    graph::Builder& builder = builder_of(input);
    const graph::Windowing global;
    return {
        on_time,
        {input.pipeline(), builder.add_output(builder.graph().steps.back().id, detail::element_type<T>(), &global)}};
  }

 private:
  graph::SplitLate operation_;
};

}  // namespace millrace
