#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "millrace/graph/windowing.h"
#include "millrace/stage/stored_view.h"
#include "millrace/stage/values.h"

// A view is what a function receives for a side input: one window of a collection as one object, such as a map. It is
// built in memory, and goes to disk if it outgrows its share of the memory limit.
namespace millrace::stage {

/// The window of a side input with this windowing that an element in `main` sees.
Window side_input_window(const graph::Windowing& side, const Window& main);

/// How a view is arranged on disk, or why it cannot go there.
enum class ViewLayout : std::uint8_t { kList, kMap, kMultimap, kSingleton, kCollected, kWithoutCoder };

constexpr bool can_be_stored(ViewLayout layout) {
  return layout == ViewLayout::kList || layout == ViewLayout::kMap || layout == ViewLayout::kMultimap;
}

/// Takes the elements of a view that is going to disk.
class ViewSink {
 public:
  virtual ~ViewSink() = default;

  template <class V>
  void add(const V& value) {
    value_.clear();
    millrace::encode(value, value_);
    take(key_.bytes(), value_.bytes());
  }

  template <class K, class V>
  void add(const K& key, const V& value) {
    key_.clear();
    millrace::encode(key, key_);
    add(value);
  }

 private:
  virtual void take(std::string_view key, std::string_view value) = 0;

  Encoder key_;
  Encoder value_;
};

/// Builds one view in memory. Used by one thread at a time.
class ViewBuilder {
 public:
  virtual ~ViewBuilder() = default;

  /// Moves from those rows of `values`.
  virtual void add(Values& values, std::size_t first, std::size_t end) = 0;
  virtual std::shared_ptr<const void> finish() = 0;

  /// How many elements have been added, and about how much memory they take.
  virtual std::size_t size() const = 0;
  virtual std::size_t bytes() const = 0;

  virtual void encode(ViewSink& sink) const = 0;
};

/// The logic of a view step. Thread-safe.
class ViewLogic {
 public:
  virtual ~ViewLogic() = default;

  virtual std::unique_ptr<ViewBuilder> make_builder() const = 0;
  virtual ViewLayout layout() const = 0;

  // These are for a view that goes to disk.
  virtual void encode(Values& values, std::size_t first, std::size_t end, ViewSink& sink) const = 0;
  virtual void refuse_duplicate(std::string_view key) const = 0;

  /// The object that one reader receives. Each reader has its own, since it holds what that reader has decoded.
  virtual std::shared_ptr<const void> open(std::shared_ptr<const StoredView> stored) const = 0;

  /// Whether each input row is a whole pane, which replaces its window's contents.
  virtual bool is_refreshed() const = 0;

  /// Cuts a pane that is on disk into pieces that fit in memory, and passes each to `take` as a row. Every piece but
  /// the last comes after a row with no elements, which announces that the pane does not end with it.
  virtual void split_pane(Values& panes, std::size_t row, const std::function<void(Values&&)>& take) const = 0;
  virtual bool announces_piece(Values& panes, std::size_t row) const = 0;
};

}  // namespace millrace::stage
