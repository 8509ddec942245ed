#pragma once

#include "support/panes.h"

// A slow, plain account of grouping with triggers. It keeps every element of every window, and looks at all windows
// after each event. A trigger has no counters: it is judged afresh from the arrivals since it last started.
namespace millrace::test {

class ModelTrigger {
 public:
  using Kind = Trigger::Kind;

  explicit ModelTrigger(const Trigger& trigger)
      : trigger_(trigger), children_(trigger.children.begin(), trigger.children.end()) {}

  void arrive(Number now) {
    arrivals_.push_back(now);
    for (ModelTrigger& child : children_) {
      const bool takes_turns = trigger_.kind == Kind::kAfterEach || trigger_.kind == Kind::kAfterWatermark;
      if (child.done_) continue;
      child.arrive(now);
      if (takes_turns) return;
    }
  }

  bool is_ready(bool ended, Number now) const {
    const auto ready = [&](const ModelTrigger& child) { return child.done_ || child.is_ready(ended, now); };
    if (trigger_.kind == Kind::kDefault) return ended;
    if (trigger_.kind == Kind::kAfterCount) return std::ssize(arrivals_) >= trigger_.count;
    if (trigger_.kind == Kind::kAfterProcessingTime)
      return !arrivals_.empty() && now >= std::ranges::min(arrivals_) + trigger_.delay.count();
    if (trigger_.kind == Kind::kAfterAll) return std::ranges::all_of(children_, ready);
    if (trigger_.kind == Kind::kAfterWatermark && ended && !children_[0].done_) return true;
    if (trigger_.kind != Kind::kAfterWatermark && trigger_.kind != Kind::kAfterEach)
      return std::ranges::any_of(children_, ready);
    const auto current = std::ranges::find(children_, false, &ModelTrigger::done_);
    return current != children_.end() && current->is_ready(ended, now);
  }

  void fire(bool ended, Number now) {
    if (trigger_.kind == Kind::kDefault) return;
    if (trigger_.kind == Kind::kAfterWatermark) {
      restart();
      children_[0].done_ = ended;
      done_ = ended && children_.size() == 1;
    } else if (trigger_.kind == Kind::kRepeatedly) {
      children_[0].fire(ended, now);
      if (children_[0].done_) restart();
    } else if (trigger_.kind == Kind::kAfterEach) {
      std::ranges::find(children_, false, &ModelTrigger::done_)->fire(ended, now);
      done_ = children_.back().done_;
    } else if (trigger_.kind == Kind::kOrFinally && !children_[1].is_ready(ended, now)) {
      children_[0].fire(ended, now);
      done_ = children_[0].done_;
    } else {
      done_ = true;
    }
  }

  /// Whether some delay ran out when the clock moved from `before` to `now`.
  bool rang(Number before, Number now) const {
    if (trigger_.kind == Kind::kAfterProcessingTime) return !done_ && is_ready(false, now) && !is_ready(false, before);
    return !done_ && std::ranges::any_of(children_, [&](const ModelTrigger& child) { return child.rang(before, now); });
  }

  /// For sessions, whose triggers here have nothing that stays finished.
  void absorb(const ModelTrigger& other) {
    arrivals_.insert(arrivals_.end(), other.arrivals_.begin(), other.arrivals_.end());
    for (std::size_t i = 0; i < children_.size(); ++i) children_[i].absorb(other.children_[i]);
  }

  bool is_done() const { return done_; }

 private:
  void restart() { *this = ModelTrigger(Trigger(trigger_)); }

  Trigger trigger_;
  std::vector<ModelTrigger> children_;
  std::vector<Number> arrivals_;
  bool done_ = false;
};

struct ModelSettings {
  Number size;
  Number period;  ///< 0 for sessions, whose gap is `size`.
  Number lateness;
  Trigger trigger;
  bool accumulating;
  TimestampCombiner combiner;
};

class PaneModel {
 public:
  explicit PaneModel(ModelSettings settings) : settings_(std::move(settings)) {}

  std::vector<SeenPane> panes;
  Number dropped = 0;

  void add(int key, Number value, Number time) {
    if (settings_.period == 0) return add_to(key, time, time + settings_.size, value, time);
    for (Number start = time - settings_.size + 1; start <= time; ++start) {
      if (start % settings_.period == 0) add_to(key, start, start + settings_.size, value, time);
    }
  }

  void advance_watermark(Number watermark) {
    const Number before = std::exchange(watermark_, watermark);
    for (Open& window : windows_) {
      const bool just_ended = before < window.end && has_ended(window);
      if (has_expired(window.end)) {
        emit(window, just_ended, true);
      } else if (just_ended && !fire_if_ready(window, true)) {
        window.owes_on_time_pane = window.fresh > 0;
      }
    }
    std::erase_if(windows_, [this](const Open& window) { return has_expired(window.end); });
  }

  void advance_clock(Number by) {
    const Number before = std::exchange(now_, now_ + by);
    for (Open& window : windows_) {
      if (window.trigger.rang(before, now_)) fire_if_ready(window, false);
    }
  }

 private:
  struct Open {
    int key;
    Number start;
    Number end;
    ModelTrigger trigger;
    std::vector<Number> values{};
    std::vector<Number> punctual_times{};  ///< Of the fresh elements that were not behind the watermark.
    Number fresh = 0;
    Number panes = 0;
    Number panes_since_end = 0;
    bool owes_on_time_pane = false;
  };

  bool has_ended(const Open& window) const { return watermark_ >= window.end; }
  bool has_expired(Number end) const { return watermark_ >= end + settings_.lateness; }

  void add_to(int key, Number start, Number end, Number value, Number time) {
    if (has_expired(end)) {
      ++dropped;
      return;
    }
    const auto joins = [&](const Open& other) {
      return other.key == key &&
             (settings_.period == 0 ? other.start < end && start < other.end : other.start == start);
    };
    Open window{key, start, end, ModelTrigger(settings_.trigger)};
    std::vector<Open> parts;
    std::ranges::copy_if(windows_, std::back_inserter(parts), joins);
    std::erase_if(windows_, joins);
    for (const Open& part : parts) {
      window.start = std::min(window.start, part.start);
      window.end = std::max(window.end, part.end);
      window.values.insert(window.values.end(), part.values.begin(), part.values.end());
      window.punctual_times.insert(window.punctual_times.end(), part.punctual_times.begin(), part.punctual_times.end());
      window.fresh += part.fresh;
      window.owes_on_time_pane = window.owes_on_time_pane || part.owes_on_time_pane;
      window.trigger.absorb(part.trigger);
    }
    if (parts.size() == 1 && parts[0].start == window.start && parts[0].end == window.end) window = parts[0];

    window.values.push_back(value);
    ++window.fresh;
    if (time >= watermark_) window.punctual_times.push_back(time);
    window.trigger.arrive(now_);
    fire_if_ready(windows_.emplace_back(std::move(window)), false);
  }

  bool fire_if_ready(Open& window, bool just_ended) {
    if (!window.trigger.is_ready(has_ended(window), now_)) return false;
    window.trigger.fire(has_ended(window), now_);
    emit(window, just_ended, window.trigger.is_done());
    return true;
  }

  void emit(Open& window, bool just_ended, bool is_last) {
    const bool is_early = !has_ended(window);
    const bool is_on_time = !is_early && (just_ended || window.owes_on_time_pane);
    if (window.fresh == 0 && !is_on_time) return;
    Number time = window.end - 1;
    if (!window.punctual_times.empty() && settings_.combiner == TimestampCombiner::kEarliest)
      time = std::ranges::min(window.punctual_times);
    if (!window.punctual_times.empty() && settings_.combiner == TimestampCombiner::kLatest)
      time = std::ranges::max(window.punctual_times);
    const Pane::Timing after_end = is_on_time ? Pane::Timing::kOnTime : Pane::Timing::kLate;
    panes.push_back({window.key, window.start, window.end, window.panes++, is_early ? -1 : window.panes_since_end++,
                     is_early ? Pane::Timing::kEarly : after_end, is_last, time, sorted(window.values)});
    if (!settings_.accumulating) window.values.clear();
    window.punctual_times.clear();
    window.fresh = 0;
    window.owes_on_time_pane = false;
  }

  ModelSettings settings_;
  std::vector<Open> windows_;
  Number watermark_ = INT32_MIN;
  Number now_ = 0;
};

}  // namespace millrace::test
