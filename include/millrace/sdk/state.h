#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "millrace/sdk/typed_combining.h"
#include "millrace/stage/stateful_operator.h"

// The members of a stateful DoFn's `State`. Each acts on the key and window of the present call, and has a name, by
// which checkpoints know it. A reference that one returns lasts until it is changed or the call ends.
namespace millrace {
namespace detail {

/// While one lives, the members of a `State` being constructed on its thread enter themselves in `layout`.
class StateDeclaration {
 public:
  StateDeclaration(stage::StateLayout& layout, stage::StateCursor& cursor);
  StateDeclaration(const StateDeclaration&) = delete;
  StateDeclaration& operator=(const StateDeclaration&) = delete;
  ~StateDeclaration();

  /// Each throws outside a declaration, or for a name that is taken.
  static stage::StateCursor& cursor();
  static std::size_t add_cell(stage::StateLayout::Cell cell);
  static std::size_t add_timer(stage::StateLayout::Timer timer);

 private:
  static StateDeclaration& current(const std::string& name);

  stage::StateLayout& layout_;
  stage::StateCursor& cursor_;
};

/// A member whose state is one value of `Stored`.
template <class Stored>
class StateMember {
 public:
  StateMember(const StateMember&) = delete;
  StateMember& operator=(const StateMember&) = delete;

  void clear() { slot().reset(); }

 protected:
  StateMember(std::string name, std::string kind) : cursor_(StateDeclaration::cursor()) {
    if constexpr (require_coder<Stored>()) {
      const auto decode = [](Decoder& in) -> std::unique_ptr<stage::StateCell> {
        return std::make_unique<Cell>(millrace::decode<Stored>(in));
      };
      index_ = StateDeclaration::add_cell({std::move(name), std::move(kind), coder_tree<Stored>(), decode});
    }
  }
  ~StateMember() = default;

  /// Null while there is no state.
  Stored* stored() const { return slot() ? &static_cast<Cell&>(*slot()).value : nullptr; }

  Stored& store(Stored value) {
    if constexpr (std::is_move_assignable_v<Stored>) {
      if (Stored* present = stored()) return *present = std::move(value);
    }
    slot() = std::make_unique<Cell>(std::move(value));
    return *stored();
  }

  Stored& stored_or_new() { return stored() ? *stored() : store(Stored()); }

  const Stored& stored_or_empty() const {
    static const Stored empty{};
    return stored() ? *stored() : empty;
  }

 private:
  struct Cell final : stage::StateCell {
    explicit Cell(Stored initial) : value(std::move(initial)) {}
    void encode(Encoder& out) const override {
      if constexpr (HasCoder<Stored>) millrace::encode(value, out);
    }
    std::size_t bytes() const override { return block_size(sizeof *this) + heap_size(value); }
    Stored value;
  };

  std::unique_ptr<stage::StateCell>& slot() const { return cursor_.state->cell(index_); }

  const stage::StateCursor& cursor_;
  std::size_t index_ = 0;
};

class TimerMember {
 public:
  TimerMember(const TimerMember&) = delete;
  TimerMember& operator=(const TimerMember&) = delete;

  const std::string& name() const { return cursor_.layout->timers[index_].name; }

 protected:
  TimerMember(std::string name, TimeDomain domain)
      : cursor_(StateDeclaration::cursor()), index_(StateDeclaration::add_timer({std::move(name), domain})) {}
  ~TimerMember() = default;

  void set_tagged(std::string tag, Timestamp time, std::optional<Timestamp> output_time) const {
    cursor_.set_timer(index_, std::move(tag), time, output_time ? &*output_time : nullptr);
  }
  void clear_tagged(const std::string& tag) const { cursor_.clear_timer(index_, tag); }
  Timestamp now() const { return cursor_.now(index_); }

 private:
  const stage::StateCursor& cursor_;
  std::size_t index_;
};

}  // namespace detail

template <class T>
class ValueState : public detail::StateMember<T> {
 public:
  ValueState(std::string name) : detail::StateMember<T>(std::move(name), "value") {}

  bool has_value() const { return this->stored() != nullptr; }

  /// A copy.
  std::optional<T> read() const { return has_value() ? std::optional<T>(*this->stored()) : std::nullopt; }
  void write(T value) { this->store(std::move(value)); }

  /// The value, to change in place. It starts as `T()`.
  T& edit() { return this->stored_or_new(); }
};

template <class T>
class BagState : public detail::StateMember<std::vector<T>> {
 public:
  BagState(std::string name) : detail::StateMember<std::vector<T>>(std::move(name), "bag") {}

  void add(T value) { this->stored_or_new().push_back(std::move(value)); }
  const std::vector<T>& read() const { return this->stored_or_empty(); }
  bool empty() const { return read().empty(); }
  std::size_t size() const { return read().size(); }

  /// Reads and clears.
  std::vector<T> take() {
    std::vector<T> values = std::move(this->stored_or_new());
    this->clear();
    return values;
  }
};

/// The accumulator of a CombineFn.
template <class Fn>
class CombiningState : public detail::StateMember<detail::AccumulatorOf<Fn>> {
 public:
  CombiningState(std::string name, Fn fn = {})
      : detail::StateMember<detail::AccumulatorOf<Fn>>(std::move(name), "combining"), fn_(std::move(fn)) {}

  bool empty() const { return this->stored() == nullptr; }

  template <class Input>
  void add(const Input& input) {
    fn_.add_input(empty() ? this->store(fn_.create_accumulator()) : *this->stored(), input);
  }

  detail::CombinedOf<Fn> read() {
    detail::AccumulatorOf<Fn> copy = empty() ? fn_.create_accumulator() : *this->stored();
    return detail::extract_output(fn_, copy);
  }

 private:
  Fn fn_;
};

template <class K, class V>
class MapState : public detail::StateMember<std::map<K, V>> {
 public:
  MapState(std::string name) : detail::StateMember<std::map<K, V>>(std::move(name), "map") {}

  void put(K key, V value) { this->stored_or_new().insert_or_assign(std::move(key), std::move(value)); }
  std::optional<V> find(const K& key) const { return contains(key) ? std::optional<V>(read().at(key)) : std::nullopt; }
  bool contains(const K& key) const { return read().contains(key); }
  const std::map<K, V>& read() const { return this->stored_or_empty(); }

  void erase(const K& key) {
    this->stored_or_new().erase(key);
    if (read().empty()) this->clear();
  }
};

template <class T>
class SetState : public detail::StateMember<std::set<T>> {
 public:
  SetState(std::string name) : detail::StateMember<std::set<T>>(std::move(name), "set") {}

  /// Returns whether the value is new.
  bool insert(T value) { return this->stored_or_new().insert(std::move(value)).second; }
  bool contains(const T& value) const { return read().contains(value); }
  const std::set<T>& read() const { return this->stored_or_empty(); }

  void erase(const T& value) {
    this->stored_or_new().erase(value);
    if (read().empty()) this->clear();
  }
};

/// Setting it again replaces it. Its output carries `output_time`, and the watermark is held there until it fires: by
/// default an event timer's own time, or for a processing timer the present element's.
template <TimeDomain Domain>
class Timer : public detail::TimerMember {
 public:
  Timer(std::string name) : TimerMember(std::move(name), Domain) {}

  void set(Timestamp time, std::optional<Timestamp> output_time = {}) const { set_tagged("", time, output_time); }

  /// From the present element's time, or from the clock's.
  void set_after(Duration delay, std::optional<Timestamp> output_time = {}) const { set(now() + delay, output_time); }
  void clear() const { clear_tagged(""); }
};

/// Any number of timers, told apart by tags.
template <TimeDomain Domain>
class TimerFamily : public detail::TimerMember {
 public:
  TimerFamily(std::string name) : TimerMember(std::move(name), Domain) {}

  void set(std::string tag, Timestamp time, std::optional<Timestamp> output_time = {}) const {
    set_tagged(std::move(tag), time, output_time);
  }
  void set_after(std::string tag, Duration delay, std::optional<Timestamp> output_time = {}) const {
    set(std::move(tag), now() + delay, output_time);
  }
  void clear(const std::string& tag) const { clear_tagged(tag); }
};

using EventTimer = Timer<TimeDomain::kEventTime>;
using ProcessingTimer = Timer<TimeDomain::kProcessingTime>;
using EventTimerFamily = TimerFamily<TimeDomain::kEventTime>;
using ProcessingTimerFamily = TimerFamily<TimeDomain::kProcessingTime>;

}  // namespace millrace
