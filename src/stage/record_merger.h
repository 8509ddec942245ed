#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "stage/record_page.h"

namespace millrace::stage {

/// Sorted records, read in one direction. The views last until it advances.
class RecordSource {
 public:
  virtual ~RecordSource() = default;
  virtual bool done() const = 0;
  virtual std::string_view key() const = 0;
  virtual Record record() = 0;
  virtual void advance() = 0;

  /// The leaf that it is about to start, if it has read none of that yet.
  virtual std::optional<Leaf> whole_leaf() { return std::nullopt; }

  /// Advances past that leaf.
  virtual void skip_leaf() {}
};

/// Reads several sources as one, in which each key has only its newest record.
class RecordMerger {
 public:
  RecordMerger(const KeyOrder& order, Direction direction)
      : order_(order), sign_(direction == Direction::kForward ? 1 : -1) {}

  /// Each source is newer than those that were added before it.
  void add(std::unique_ptr<RecordSource> source) {
    sources_.push_back({std::move(source), added_++});
    place_last();
  }

  bool done() const { return sources_.empty(); }
  std::string_view key() const { return sources_.back().source->key(); }
  Record record() { return sources_.back().source->record(); }

  void advance() {
    // The older records of the key come next, and are passed while the key is still in view.
    Source newest = std::move(sources_.back());
    sources_.pop_back();
    while (!done() && order_.compare(key(), newest.source->key()) == 0) {
      sources_.back().source->advance();
      place_last();
    }
    newest.source->advance();
    sources_.push_back(std::move(newest));
    place_last();
  }

  /// When reading forward, this is the leaf that comes next, if no other source has a key up to its end.
  std::optional<Leaf> whole_leaf() {
    std::optional<Leaf> leaf = sources_.back().source->whole_leaf();
    if (leaf && sources_.size() > 1 && !order_(leaf->last, sources_[sources_.size() - 2].source->key()))
      return std::nullopt;
    return leaf;
  }

  void skip_leaf() {
    sources_.back().source->skip_leaf();
    place_last();
  }

 private:
  struct Source {
    std::unique_ptr<RecordSource> source;
    std::size_t recency;
  };

  bool comes_before(const Source& a, const Source& b) const {
    const int order = sign_ * order_.compare(a.source->key(), b.source->key());
    return order != 0 ? order < 0 : a.recency > b.recency;
  }

  /// Moves the last source to its place among the others, or drops it if it is done.
  void place_last() {
    if (sources_.back().source->done()) return sources_.pop_back();
    for (std::size_t i = sources_.size() - 1; i > 0 && comes_before(sources_[i - 1], sources_[i]); --i)
      std::swap(sources_[i - 1], sources_[i]);
  }

  KeyOrder order_;
  int sign_;
  std::vector<Source> sources_;  // The one with the next record comes last.
  std::size_t added_ = 0;
};

}  // namespace millrace::stage
