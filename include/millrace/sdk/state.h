#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "millrace/sdk/bag_contents.h"
#include "millrace/sdk/sorted_cell.h"
#include "millrace/sdk/typed_combining.h"
#include "millrace/stage/stateful_operator.h"

// The members of a stateful DoFn's `State`. Each acts on the key and window of the present call, and has a name, by
// which checkpoints know it. A reference that one returns lasts until it is changed or the call ends. A
// collection that is on disk keeps only so much of what a call has read: see `stage::PageStore::lend`.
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

/// A member whose state is a `Cell`, which is stored as a `Cell::Stored`.
template <class Cell>
class StateMember {
 public:
  StateMember(const StateMember&) = delete;
  StateMember& operator=(const StateMember&) = delete;

  void clear() {
    if (cell() != nullptr && cell()->is_paged()) stage::free_pages(*cell(), *entry().pages());
    slot().reset();
  }

 protected:
  [[gnu::cold]] StateMember(std::string name, std::string kind) : cursor_(StateDeclaration::cursor()) {
    if constexpr (require_coder<typename Cell::Stored>()) {
      stage::StateLayout::Cell declared{std::move(name), std::move(kind), coder_tree<typename Cell::Stored>(),
                                        Cell::decode};
      if constexpr (requires { Cell::decode_paged; }) declared.decode_paged = Cell::decode_paged;
      index_ = StateDeclaration::add_cell(std::move(declared));
    }
  }
  ~StateMember() = default;

  /// It is null while there is no state.
  Cell* cell() const { return static_cast<Cell*>(slot().get()); }
  std::unique_ptr<stage::StateCell>& slot() const { return cursor_.state->cell(index_); }
  stage::KeyEntry& entry() const { return *cursor_.entry; }

 private:
  const stage::StateCursor& cursor_;
  std::size_t index_ = 0;
};

template <class T>
struct ValueCell final : stage::StateCell {
  using Stored = T;

  explicit ValueCell(T initial) : value(std::move(initial)) {}

  static std::unique_ptr<StateCell> decode(stage::KeyEntry&, Decoder& in) {
    return std::make_unique<ValueCell>(millrace::decode<T>(in));
  }
  void encode(Encoder& out) const override {
    if constexpr (HasCoder<T>) millrace::encode(value, out);
  }
  std::size_t bytes() const override { return block_size(sizeof *this) + heap_size(value); }

  T value;
};

/// A member whose state is one value, which is always whole in memory.
template <class T>
class ValueMember : public StateMember<ValueCell<T>> {
 protected:
  using StateMember<ValueCell<T>>::StateMember;

  /// It is null while there is no state.
  T* stored() const { return this->cell() != nullptr ? std::addressof(this->cell()->value) : nullptr; }

  T& store(T value) {
    if constexpr (std::is_move_assignable_v<T>) {
      if (T* present = stored()) return *present = std::move(value);
    }
    this->slot() = std::make_unique<ValueCell<T>>(std::move(value));
    return *stored();
  }
};

/// A member whose state is a collection, which may be larger than memory. It has no cell while it is empty.
template <class Cell>
class CollectionMember : public StateMember<Cell> {
 public:
  bool empty() const { return contents().empty(); }
  std::size_t size() const { return contents().size(); }

 protected:
  using StateMember<Cell>::StateMember;

  const typename Cell::Contents& contents() const {
    static const typename Cell::Contents none{};
    return this->cell() != nullptr ? this->cell()->contents() : none;
  }

  Cell& cell_or_new() {
    if (this->cell() == nullptr) this->slot() = std::make_unique<Cell>(this->entry());
    return *this->cell();
  }

  template <class Erase>
  void erase_by(const Erase& erase) {
    if (this->cell() == nullptr) return;
    erase(*this->cell());
    if (this->cell()->empty()) this->clear();
  }
};

class TimerMember {
 public:
  TimerMember(const TimerMember&) = delete;
  TimerMember& operator=(const TimerMember&) = delete;

  const std::string& name() const { return cursor_.layout->timers[index_].name; }

 protected:
  TimerMember(std::string name, TimeDomain domain, bool is_internal = false)
      : cursor_(StateDeclaration::cursor()),
        index_(StateDeclaration::add_timer({std::move(name), domain, is_internal})) {}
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

/// Wakes a key for the library's own ends, unseen by the DoFn.
class InternalTimer : public TimerMember {
 public:
  InternalTimer(std::string name, TimeDomain domain) : TimerMember(std::move(name), domain, true) {}

  using TimerMember::now;
  void set(Timestamp time, Timestamp hold) const { set_tagged("", time, hold); }
  void clear() const { clear_tagged(""); }
};

}  // namespace detail

/// One value for each key and window. Like any member of a DoFn's `State`, it has a name, by which checkpoints know it.
template <class T>
class ValueState : public detail::ValueMember<T> {
 public:
  ValueState(std::string name) : detail::ValueMember<T>(std::move(name), "value") {}

  bool has_value() const { return this->stored() != nullptr; }

  /// A copy.
  std::optional<T> read() const { return has_value() ? std::optional<T>(*this->stored()) : std::nullopt; }
  void write(T value) { this->store(std::move(value)); }

  /// The value, to change in place. It starts as `T()`.
  T& edit() { return has_value() ? *this->stored() : this->store(T()); }
};

/// Values in the order in which they were added.
template <class T>
class BagState : public detail::CollectionMember<detail::BagCell<T>> {
 public:
  BagState(std::string name) : detail::CollectionMember<detail::BagCell<T>>(std::move(name), "bag") {}

  void add(T value) { this->cell_or_new().add(std::move(value)); }

  /// Returns the values without loading them. A reference lasts until the bag changes or the call ends.
  const BagContents<T>& read() const { return this->contents(); }

  /// Moves all the values into memory, and clears the bag.
  std::vector<T> take() {
    if (this->cell() == nullptr) return {};
    std::vector<T> values = this->cell()->take();
    this->clear();
    return values;
  }
};

/// The accumulator of a CombineFn.
template <class Fn>
class CombiningState : public detail::ValueMember<detail::AccumulatorOf<Fn>> {
 public:
  CombiningState(std::string name, Fn fn = {})
      : detail::ValueMember<detail::AccumulatorOf<Fn>>(std::move(name), "combining"), fn_(std::move(fn)) {}

  bool empty() const { return this->stored() == nullptr; }

  template <class Input>
  void add(const Input& input) {
    fn_.add_input(empty() ? this->store(fn_.create_accumulator()) : *this->stored(), input);
  }

  /// Returns the CombineFn's output for what has been added so far.
  detail::CombinedOf<Fn> read() {
    detail::AccumulatorOf<Fn> copy = empty() ? fn_.create_accumulator() : *this->stored();
    return detail::extract_output(fn_, copy);
  }

 private:
  Fn fn_;
};

/// A map for each key and window, which may be larger than memory. Its keys are told apart, and ordered, by
/// `operator<`.
template <class K, class V>
class MapState : public detail::CollectionMember<detail::SortedCell<std::map<K, V>>> {
 public:
  MapState(std::string name) : detail::CollectionMember<detail::SortedCell<std::map<K, V>>>(std::move(name), "map") {}

  void put(K key, V value) { this->cell_or_new().put(std::move(key), std::move(value)); }

  /// A copy.
  std::optional<V> find(const K& key) const {
    return this->cell() != nullptr ? this->cell()->template find<V>(key) : std::nullopt;
  }
  bool contains(const K& key) const { return read().contains(key); }

  /// Returns the entries without loading them. A reference lasts until the map changes or the call ends.
  const MapContents<K, V>& read() const { return this->contents(); }

  void erase(const K& key) {
    this->erase_by([&key](auto& cell) { cell.erase(key); });
  }
};

/// A set for each key and window, which may be larger than memory. Values are told apart, and ordered, by `operator<`.
template <class T>
class SetState : public detail::CollectionMember<detail::SortedCell<std::set<T>>> {
 public:
  SetState(std::string name) : detail::CollectionMember<detail::SortedCell<std::set<T>>>(std::move(name), "set") {}

  /// Returns whether the value is new.
  bool insert(T value) { return this->cell_or_new().insert(std::move(value)); }
  bool contains(const T& value) const { return read().contains(value); }

  /// Returns the values without loading them. A reference lasts until the set changes or the call ends.
  const SetContents<T>& read() const { return this->contents(); }

  void erase(const T& value) {
    this->erase_by([&value](auto& cell) { cell.erase(value); });
  }
};

/// Has the DoFn's `on_timer` called for the present key and window. Setting it again replaces it. Its output carries
/// `output_time`, and the watermark is held there until it fires: by default an event timer's own time, or for a
/// processing timer the present element's.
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

/// How far event time has come for the present key. It keeps nothing.
class KeyWatermark {
 public:
  /// Nothing earlier will come, unless it is late. On other runners this is known only from the key's own timers.
  Timestamp read() const { return cursor_->watermark; }

  /// For `process`: returns whether the element is behind the watermark, and if so counts and logs it as dropped.
  bool drop_if_late() const { return cursor_->drop_if_late(); }

 private:
  const stage::StateCursor* cursor_ = &detail::StateDeclaration::cursor();
};

/// A timer that fires once the watermark is past its time.
using EventTimer = Timer<TimeDomain::kEventTime>;

/// A timer that fires once the clock reaches its time.
using ProcessingTimer = Timer<TimeDomain::kProcessingTime>;

/// Any number of event timers, told apart by tags.
using EventTimerFamily = TimerFamily<TimeDomain::kEventTime>;

/// Any number of processing timers, told apart by tags.
using ProcessingTimerFamily = TimerFamily<TimeDomain::kProcessingTime>;

}  // namespace millrace
