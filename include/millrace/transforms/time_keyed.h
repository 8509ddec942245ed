#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "millrace/sdk/elementwise.h"
#include "millrace/transforms/time_list.h"

// A keyed step in the global window whose state itself says when it is due. It does what a stateful DoFn with ordered
// lists and a timer would. But a key's entry is one small block, where that DoFn's is five, and with millions of keys
// the cache misses are most of the work. `Rules` has:
//
//     using In = KV<K, V>;
//     struct State;  // Has for_each_part(state, visit), which calls visit(name, part). Parts are like TimeList.
//     void add(In&&, Timestamp, State&, const TimeCall&);            // Takes an element that is not late.
//     void wake(std::string_view key, State&, const TimeCall&);      // Does all that is due before the watermark.
//     Timestamp next_wake(const State&) const;                       // Nothing that it then emits is earlier.
//     std::string describe() const;                                  // State saved under other words is refused.
namespace millrace::detail {

struct TimeCall {
  template <class T>
  Output<T> output(std::size_t index = 0) const {
    return Output<T>(*step.outputs()[index]);
  }

  const stage::Operator& step;
  stage::KeyEntry& entry;
  Timestamp watermark;
};

/// What is due before this time can be dealt with. After the last watermark, that is everything.
inline Timestamp due_before(Timestamp watermark) {
  constexpr Timestamp kAfterAll = kMaxTimestamp + (kMaxTimestamp - kMinTimestamp);
  return watermark > kEndOfGlobalWindow ? kAfterAll : watermark;
}

template <class Rules>
class TimeKeyedEntry final : public stage::KeyEntry {
  using State = typename Rules::State;

 public:
  TimeKeyedEntry(const Rules& rules, stage::PageStore* pages) : KeyEntry(pages), rules_(rules) {}

  State& state() { return state_; }

  bool empty() const override {
    bool is_empty = true;
    State::for_each_part(state_, [&is_empty](const char*, const auto& part) { is_empty = is_empty && part.empty(); });
    return is_empty;
  }
  stage::Schedule schedule() const override {
    return {.event_time = empty() ? kNoTime : std::clamp(rules_.next_wake(state_), kMinTimestamp, kEndOfGlobalWindow)};
  }
  std::size_t bytes() const override {
    std::size_t total = block_size(sizeof *this);
    State::for_each_part(state_, [&total](const char*, const auto& part) { total += part.bytes(); });
    return total;
  }
  void prefetch() const override {
    State::for_each_part(state_, [](const char*, const auto& part) { part.prefetch(); });
  }
  void page_out(stage::PageOut reason) override {
    State::for_each_part(state_, [reason](const char*, auto& part) { part.page_out(reason); });
  }
  void visit_pages(const stage::PageVisitor& visit) const override {
    State::for_each_part(state_, [&visit](const char*, const auto& part) { part.visit_pages(visit); });
  }
  void encode(Encoder& out) const override {
    State::for_each_part(state_, [&out](const char*, const auto& part) { part.encode(out); });
  }
  void decode(Decoder& in, const stage::Evolutions& evolutions) {
    State::for_each_part(state_, [&](const char* name, auto& part) {
      const auto found = evolutions.find(std::string_view(name));
      part.decode(in, found == evolutions.end() ? nullptr : &found->second, *this);
    });
  }

 private:
  const Rules& rules_;
  State state_;
};

template <class Rules>
class TimeKeyedOperator final : public stage::KeyedOperator {
  using In = typename Rules::In;
  using Entry = TimeKeyedEntry<Rules>;

 public:
  TimeKeyedOperator(stage::StepContext context, Rules rules)
      : KeyedOperator(std::move(context)), rules_(std::move(rules)) {}

  bool wants_ownership() const override { return true; }

  void wake(stage::KeyState key) override {
    host().throw_if_stopped();
    if (stamp() != Stamp()) set_stamp({});
    auto& entry = static_cast<Entry&>(*key.entry);
    rules_.wake(key.key, entry.state(), {*this, entry, due_before(host().key_watermark())});
    end_call(entry);
  }

 private:
  bool keeps_output_stamps() const override { return true; }
  bool keeps_failed_element() const override { return false; }

  void process_rows(stage::Values& values, std::size_t& row, std::size_t end) override {
    for (; row < end; ++row) {
      const stage::KeyState key = host().key_state(row);
      const Timestamp watermark = std::max(host().key_watermark(), key.known_watermark);
      if (stamp().time < watermark) {
        host().count_late(step().id, 1);
        continue;
      }
      auto& entry = static_cast<Entry&>(*key.entry);
      rules_.add(std::move(values.as<In>()[row]), stamp().time, entry.state(), {*this, entry, watermark});
      end_call(entry);
    }
  }

  static void end_call(const Entry& entry) {
    if (stage::PageStore* pages = entry.pages()) pages->end_call();
  }

  Rules rules_;
};

template <class Rules>
class TimeKeyedLogic final : public stage::KeyedLogic {
  using In = typename Rules::In;
  using State = typename Rules::State;

 public:
  explicit TimeKeyedLogic(Rules rules) : rules_(std::move(rules)) {}

  std::unique_ptr<stage::Operator> create(stage::StepContext context) const override {
    return std::make_unique<TimeKeyedOperator<Rules>>(std::move(context), rules_);
  }

  const stage::KeyCodec& keys() const override { return keys_; }
  bool has_timers() const override { return true; }

  stage::Schemas schemas() const override {
    stage::Schemas all{{rules_.describe(), coder_tree<Unit>()}};
    const State none{};
    State::for_each_part(
        none, [&all]<class Part>(const char* name, const Part&) { all[name] = coder_tree<typename Part::Stored>(); });
    return all;
  }

  std::unique_ptr<stage::KeyEntry> create_entry(stage::PageStore* pages) const override {
    return std::make_unique<TimeKeyedEntry<Rules>>(rules_, pages);
  }
  std::unique_ptr<stage::KeyEntry> decode_entry(Decoder& in, const stage::Evolutions& evolutions,
                                                stage::PageStore* pages) const override {
    auto entry = std::make_unique<TimeKeyedEntry<Rules>>(rules_, pages);
    entry->decode(in, evolutions);
    return entry;
  }

 private:
  Rules rules_;
  stage::TypedKeyCodec<typename In::Key, typename In::Value> keys_;
};

/// Adds the step, which has no outputs yet, under this name.
template <class Rules>
graph::StepId add_time_keyed_step(const PCollection<typename Rules::In>& input, const char* name, Rules rules) {
  const graph::Builder::Scope scope(builder_of(input), {.name = name});
  const auto logic = make_shared_as<stage::KeyedLogic, TimeKeyedLogic<Rules>>(std::move(rules));
  return ElementwiseSettings().add_step(input.pipeline(), input.id(), nullptr, {.factory = logic, .keyed = logic});
}

}  // namespace millrace::detail
