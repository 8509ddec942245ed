#pragma once

#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "millrace/graph/builder.h"
#include "millrace/transforms/map.h"

// What `WindowInto` takes. Windows of your own are a class with these members:
//
//     std::string name() const;                        // With its parameters. Checkpoints compare it.
//     Window assign(const T& element, Timestamp) const;  // Or a range of windows.
//     std::vector<WindowMerge> merge(const std::vector<Window>& all_of_one_key) const;  // Optional.
namespace millrace {

/// Puts all of time in one window, which is how collections begin.
struct GlobalWindows {};

/// Windows of one size, of which one starts every `period`, counting from the epoch plus `offset`.
struct SlidingWindows {
  SlidingWindows(Duration window_size, Duration every, Duration shift = {})
      : size(window_size), period(every), offset(shift) {}
  Duration size;
  Duration period;
  Duration offset;
};

/// Windows of one size, each of which starts where the one before ends.
struct FixedWindows : SlidingWindows {
  explicit FixedWindows(Duration window_size, Duration shift = {}) : SlidingWindows(window_size, window_size, shift) {}
};

/// For each key, a window lasts until it has had no element for `gap`.
struct Sessions {
  explicit Sessions(Duration idle) : gap(idle) {}
  Duration gap;
};

/// A window with further fields, which take part in its identity.
template <KeyType Extra>
Window make_window(Timestamp start, Timestamp end, const Extra& extra) {
  return {start, end, std::make_shared<const std::string>(detail::encoded(extra).bytes())};
}

/// Returns the further fields that `make_window` gave a window.
template <KeyType Extra>
Extra extra_of(const Window& window) {
  Decoder in(window.extra_bytes());
  return decode<Extra>(in);
}

namespace detail {

using WindowFnPointer = std::shared_ptr<const graph::WindowFn>;

// Each refuses parameters that make no sense.
WindowFnPointer make_window_fn(const graph::Builder& builder, const SlidingWindows& windows);
WindowFnPointer make_window_fn(const graph::Builder& builder, const Sessions& windows);
inline WindowFnPointer make_window_fn(const graph::Builder&, GlobalWindows) { return nullptr; }

template <class Windows, class T>
concept UserWindows = requires(const Windows& windows, const T& element) {
  std::string(windows.name());
  windows.assign(element, Timestamp());
};

template <class Windows, class T>
class UserWindowFn final : public graph::WindowFn {
 public:
  explicit UserWindowFn(Windows windows) : windows_(std::move(windows)) {}

  void assign(const void* element, Timestamp time, std::vector<Window>& windows) const override {
    auto assigned = windows_.assign(*static_cast<const T*>(element), time);
    if constexpr (Range<decltype(assigned)>) windows.insert(windows.end(), std::begin(assigned), std::end(assigned));
    else windows.push_back(std::move(assigned));
  }

  Merging merging() const override { return kMerges ? Merging::kCustom : Merging::kNone; }

  std::vector<WindowMerge> merge([[maybe_unused]] const std::vector<Window>& all) const override {
    if constexpr (kMerges) return windows_.merge(all);
    else return {};
  }

  std::optional<Window> side_input_window([[maybe_unused]] const Window& main) const override {
    if constexpr (!kMerges && requires { &Windows::side_input_window; }) return windows_.side_input_window(main);
    else return std::nullopt;
  }

  std::string name() const override { return std::string(windows_.name()); }
  std::string describe() const override { return "the windows \"" + std::string(windows_.name()) + "\""; }

 private:
  static constexpr bool kMerges = requires { &Windows::merge; };
  Windows windows_;
};

}  // namespace detail
}  // namespace millrace
