#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "engine/plan/plan.h"

namespace millrace::engine {

/// An order of all of a job's stages.
class StageOrder {
 public:
  explicit StageOrder(std::vector<StageId> stages) : stages_(std::move(stages)), places_(stages_.size()) {
    for (std::size_t place = 0; place < stages_.size(); ++place) places_[stages_[place]] = place;
  }

  std::size_t size() const { return stages_.size(); }
  StageId at(std::size_t place) const { return stages_[place]; }
  std::size_t place_of(StageId stage) const { return places_[stage]; }

 private:
  std::vector<StageId> stages_;
  std::vector<std::size_t> places_;
};

/// A set of stages that finds its first member, in some order, without a visit to each stage.
class StageSet {
 public:
  explicit StageSet(const StageOrder& order) : order_(&order), words_((order.size() + 63) / 64) {}

  bool empty() const { return size_ == 0; }
  bool contains(StageId stage) const { return (words_[order_->place_of(stage) / 64] & bit(stage)) != 0; }
  void insert(StageId stage) { set(stage, true); }
  void erase(StageId stage) { set(stage, false); }

  void set(StageId stage, bool is_member) {
    if (contains(stage) == is_member) return;
    words_[order_->place_of(stage) / 64] ^= bit(stage);
    size_ = is_member ? size_ + 1 : size_ - 1;
  }

  /// The first member for which `accepts` holds.
  template <class Accepts>
  std::optional<StageId> find(const Accepts& accepts) const {
    for (std::size_t word = 0; word < words_.size() && !empty(); ++word) {
      for (std::uint64_t rest = words_[word]; rest != 0; rest &= rest - 1) {
        const StageId stage = order_->at((64 * word) + static_cast<std::size_t>(std::countr_zero(rest)));
        if (accepts(stage)) return stage;
      }
    }
    return std::nullopt;
  }

  std::optional<StageId> first() const {
    return find([](StageId) { return true; });
  }

 private:
  std::uint64_t bit(StageId stage) const { return std::uint64_t{1} << (order_->place_of(stage) % 64); }

  const StageOrder* order_;
  std::vector<std::uint64_t> words_;
  std::size_t size_ = 0;
};

}  // namespace millrace::engine
