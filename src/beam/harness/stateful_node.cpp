#include <algorithm>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "beam/harness/stage_node.h"
#include "beam/harness/stages.h"
#include "millrace/coders/compare.h"
#include "millrace/stage/keyed.h"
#include "stage/keyed_driver.h"
#include "stage/step_guard.h"

// All of one key's state and timers in one window are one entry, which is the only value of a bag: Flink and Spark
// have nothing but bags. The runner knows one timer in each time domain, which wakes the entry. So timers fire in the
// embedded engine's order, and windows expire with their callback, on every runner.
namespace millrace::harness {
namespace {

constexpr std::string_view kReprieveTag = "reprieve";

class StatefulNode final : public StageNode {
 public:
  StatefulNode(const NodeContext& context, const portable::Stage& stage)
      : StageNode(context, stage),
        logic_(*head().keyed_logic()),
        input_(bundle().resources.program.graph().collections[head().inputs.front()]),
        windows_(window_coder_of(bundle().descriptor, context.input())) {
    if (logic_.has_timers()) families_[portable::kEventTimers];
    if (logic_.has_processing_timers()) families_[portable::kProcessingTimers];
  }

  std::size_t timer_families() const override { return families_.size(); }

  void receive_timers(Chunk&& chunk) override {
    stage::run_as(head(), *this, [&] {
      process_pending();
      std::vector<std::pair<Entry*, Timestamp>> fired;
      const auto parse = [this](Decoder& in) {
        const std::string_view key = in.get_sized();
        return std::pair(key, decode_timer_body(windows_, in));
      };
      families_.at(chunk.timer_family)
          .incoming.feed(std::move(chunk.bytes), chunk.is_last, parse, [&](const auto& each) {
            if (each.second.tag == kReprieveTag) return;
            for (const Window& window : each.second.windows)
              fired.emplace_back(&open(each.first, window), each.second.fire_time);
          });
      for (const auto& [entry, time] : fired) wake(*entry, chunk.timer_family, time);
    });
  }

  void finish_bundle() override {
    StageNode::finish_bundle();
    stage::run_as(head(), *this, [this] { commit(true); });
  }

 private:
  struct Entry {
    std::string key;
    Window window;
    fn_api::StateKey address{};
    std::future<fn_api::StateResponse> loading{};
    std::string stored{};  ///< What the runner has.
    std::unique_ptr<stage::KeyEntry> state{};
    stage::Schedule scheduled{};                ///< What the runner's timers stand for.
    Timestamp known_watermark = kMinTimestamp;  ///< It is stored with the state.
    bool was_woken = false;
    bool is_open = false;  ///< The batch that is being processed has its key.
  };

  /// The keys of the pending rows, for `stage::drive_keyed_batch`.
  struct PendingKeys {
    std::size_t size() const { return node.rows_.size(); }
    bool is_open(std::size_t row) const { return node.rows_[row]->is_open; }
    stage::KeyState state(std::size_t row) const { return node.load(*node.rows_[row]); }
    void deliver() const { node.StageNode::process_pending(); }
    void close(std::size_t row) const { node.rows_[row]->is_open = false; }

    stage::Schedule open(std::size_t row) const {
      node.rows_[row]->is_open = true;
      return state(row).entry->schedule();
    }

    StatefulNode& node;
  };

  struct Family {
    Reassembler incoming;
    Encoder outgoing;
  };

  struct WakeUp {
    Timestamp time;
    Timestamp hold;
    friend bool operator==(const WakeUp&, const WakeUp&) = default;
  };

  void take(const Stamp& stamp, Decoder& element) override {
    rows_.push_back(&open(element.get_sized(), stamp.window));
    add_block(stamp, take_block(element));
  }

  /// Asks for the entry's state, without waiting: a batch's keys are fetched together.
  Entry& open(std::string_view key, const Window& window) {
    Encoder name;
    name.put_sized(key);
    const std::size_t key_size = name.size();
    encode_window(windows_, window, name);
    const auto [found, is_new] = entries_.try_emplace(std::string(name.bytes()));
    Entry& entry = found->second;
    if (!is_new) return entry;

    entry = {std::string(key), window};
    fn_api::StateKey::BagUserState& bag = *entry.address.mutable_bag_user_state();
    bag.set_transform_id(context().id);
    bag.set_user_state_id(portable::kStateId);
    bag.set_key(name.bytes().substr(0, key_size));
    bag.set_window(name.bytes().substr(key_size));
    if (auto cached = bundle().resources.state.find(cache_name(found->first))) {
      entry.stored = std::move(*cached);
    } else {
      entry.loading = bundle().start_reading(entry.address);
    }
    return entry;
  }

  std::string cache_name(const std::string& entry) const {
    return std::string(detail::encoded(std::tuple(bundle().state_token(), head().id, entry)).bytes());
  }

  stage::KeyState load(Entry& entry) {
    if (!entry.state) {
      if (entry.loading.valid()) entry.stored = bundle().finish_reading(entry.address, std::move(entry.loading));
      Decoder bag(entry.stored);
      Decoder in(entry.stored.empty() ? "" : bag.get_sized());
      if (!entry.stored.empty()) entry.known_watermark = decode<Timestamp>(in);
      entry.state = entry.stored.empty() ? logic_.create_entry() : logic_.decode_entry(in, {});
      entry.scheduled = entry.state->schedule();
    }
    return {entry.key, entry.state.get(), entry.known_watermark};
  }

  stage::KeyedOperator& keyed_operator() { return static_cast<stage::KeyedOperator&>(executor().head()); }
  stage::KeyState key_state(std::size_t row) override { return load(*rows_[row]); }
  Timestamp key_watermark() const override { return watermark_; }
  Timestamp processing_time() const override { return std::max(wall_time(), clock_); }

  void process_pending() override {
    constexpr std::size_t kMostEntries = 16384;
    PendingKeys keys{*this};
    stage::drive_keyed_batch(keyed_operator(), logic_, keys);
    rows_.clear();
    if (entries_.size() >= kMostEntries) commit(false);
  }

  /// A timer that fires says how far its clock has come. One that is out of date does no harm.
  void wake(Entry& entry, const std::string& family, Timestamp time) {
    if (family == portable::kEventTimers) {
      watermark_ = time + Duration(1);
    } else {
      clock_ = time;
    }
    keyed_operator().wake(load(entry));
    entry.known_watermark = std::max(entry.known_watermark, watermark_);
    entry.was_woken = true;
    watermark_ = clock_ = kMinTimestamp;
  }

  std::optional<WakeUp> wake_up(const stage::Schedule& schedule, const std::string& family,
                                const Window& window) const {
    const bool is_event = family == portable::kEventTimers;
    const Timestamp time = is_event ? schedule.event_time : schedule.processing_time;
    if (time == kNoTime) return std::nullopt;
    const Timestamp hold = std::min(schedule.hold, is_event ? time : window.max_timestamp());
    // Bounded input can wait for its end. One wake then fires all of a key's timers, where each would cost a round
    // trip. In a drain, that also ends a timer which keeps setting itself.
    const bool will_end = !input_.unbounded || bundle().resources.is_draining;
    return WakeUp{is_event && will_end ? input_.windowing.expiry(window) : time, hold};
  }

  void set_timers(const Entry& entry) {
    for (auto& [name, family] : families_) {
      const std::optional<WakeUp> wanted = wake_up(entry.state->schedule(), name, entry.window);
      if (wanted == wake_up(entry.scheduled, name, entry.window) && !(wanted && entry.was_woken)) continue;
      TimerBody timer{.windows = {entry.window}, .clear = !wanted};
      if (wanted) std::tie(timer.fire_time, timer.hold_time) = std::tie(wanted->time, wanted->hold);
      family.outgoing.put_sized(entry.key);
      encode_timer_body(windows_, timer, family.outgoing);
      if (wanted && entry.was_woken && name == portable::kEventTimers) add_reprieve(entry, timer, family.outgoing);
    }
  }

  /// Flink clears an expired window's state at the end of a bundle, unless a timer is pending at the window's end or
  /// before. The watermark may have passed the expiry already, so a later wake-up needs such a timer beside it.
  void add_reprieve(const Entry& entry, TimerBody timer, Encoder& out) const {
    const Timestamp end = entry.window.max_timestamp();
    if (timer.fire_time <= end || !bundle().resources.program.target().is_flink_streaming()) return;
    timer.tag = kReprieveTag;
    timer.fire_time = end;
    timer.hold_time = std::min(timer.hold_time, end);
    out.put_sized(entry.key);
    encode_timer_body(windows_, timer, out);
  }

  void store(Entry& entry, std::vector<std::future<fn_api::StateResponse>>& writes) {
    Encoder bag;
    if (!entry.state->empty()) {
      Encoder state;
      encode(entry.known_watermark, state);
      entry.state->encode(state);
      bag.put_sized(state.bytes());
    }
    if (bag.bytes() == entry.stored) return;
    fn_api::StateRequest request;
    *request.mutable_state_key() = entry.address;
    request.mutable_clear();
    if (!entry.stored.empty()) writes.push_back(bundle().request_state(request));
    entry.stored = bag.bytes();
    request.mutable_append()->set_data(entry.stored);
    if (!entry.stored.empty()) writes.push_back(bundle().request_state(std::move(request)));
  }

  void commit(bool is_last) {
    std::vector<std::future<fn_api::StateResponse>> writes;
    const bool may_cache = !bundle().state_token().empty();
    for (auto& [name, entry] : entries_) {
      load(entry);
      store(entry, writes);
      set_timers(entry);
      if (may_cache) bundle().resources.state.put(cache_name(name), std::move(entry.stored));
    }
    entries_.clear();
    for (auto& write : writes) bundle().resources.link.await(std::move(write));

    fn_api::Elements message;
    for (auto& [name, family] : families_) {
      const auto add = [&, &id = name]() -> fn_api::Elements::Timers& {
        fn_api::Elements::Timers& timers = *message.add_timers();
        timers.set_instruction_id(bundle().instruction);
        timers.set_transform_id(context().id);
        timers.set_timer_family_id(id);
        return timers;
      };
      if (family.outgoing.size() != 0) add().set_timers(std::exchange(family.outgoing, {}).bytes());
      if (is_last) add().set_is_last(true);
    }
    if (message.timers_size() != 0)
      bundle().output.add(bundle().descriptor.timer_api_service_descriptor().url(), message);
  }

  const stage::KeyedLogic& logic_;
  const graph::Collection& input_;
  CoderTree windows_;
  std::map<std::string, Family> families_;
  std::unordered_map<std::string, Entry> entries_;  // By key and window, as the runner encodes them.
  std::vector<Entry*> rows_;                        // For each row of `pending()`.
  Timestamp watermark_ = kMinTimestamp;
  Timestamp clock_ = kMinTimestamp;
};

}  // namespace

std::unique_ptr<Node> make_stateful_node(const NodeContext& context, const portable::Stage& stage) {
  return std::make_unique<StatefulNode>(context, stage);
}

}  // namespace millrace::harness
