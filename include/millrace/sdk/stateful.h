#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

#include "millrace/sdk/dofn_operator.h"
#include "millrace/sdk/ordered_state.h"
#include "millrace/sdk/state.h"

// The typed half of a stateful DoFn.
namespace millrace::detail {

/// The state of a step that takes its elements in time order, besides the DoFn's own.
template <class V>
struct WaitingElements {
  OrderedListState<V> values{"(waiting)"};
  InternalTimer first{"(first waiting)", TimeDomain::kEventTime};
};

template <class Call>
using WaitingElementsOf = std::conditional_t<Call::kInTimeOrder, WaitingElements<typename Call::In::Value>, Unit>;

template <class Call>
class TypedStatefulOperator final : public DoFnOperator<Call, stage::StatefulOperator> {
  using Base = DoFnOperator<Call, stage::StatefulOperator>;
  using In = typename Call::In;
  using State = typename Call::Fn::State;

 public:
  TypedStatefulOperator(stage::StepContext context, const typename Call::Source& source,
                        const stage::StateLayout& layout)
      : Base(std::move(context), source) {
    this->cursor() = {.layout = &layout, .host = &this->host(), .step = this->step().id};
    stage::StateLayout again;
    const StateDeclaration declaration(again, this->cursor());
    waiting_ = std::make_unique<WaitingElementsOf<Call>>();
    state_ = std::make_unique<State>();
    this->extras().state = state_.get();
  }

  bool wants_ownership() const override { return true; }

 private:
  bool keeps_failed_element() const override { return !Base::kConsumesSubject; }

  void process_rows(stage::Values& values, std::size_t& row, std::size_t end) override {
    for (; row < end; ++row) {
      this->host().throw_if_stopped();
      if (!this->enter_row(row)) continue;
      if constexpr (Call::kInTimeOrder) {
        put_aside(values.as<In>()[row]);
      } else {
        this->begin_call();
        this->template call<true>(values.as<In>()[row]);
      }
      this->leave_row();
    }
  }

  void put_aside(In& element) {
    if (this->cursor().drop_if_late()) return;
    const Timestamp time = this->stamp().time;
    if (time < waiting_->values.first_time()) waiting_->first.set(time, time);
    waiting_->values.add(time, std::move(element.value));
  }

  void process_waiting([[maybe_unused]] std::string_view key, [[maybe_unused]] Timestamp limit) override {
    if constexpr (Call::kInTimeOrder) {
      if (waiting_->values.first_time() >= limit) return;
      waiting_->first.clear();
      this->fetch_side_inputs();
      const auto decoded_key = decode_stored<typename In::Key>(key);
      waiting_->values.take_before(limit, [&](auto&& item) {
        this->advance_to(key, item.time);
        call_for_waiting({decoded_key, std::move(item.value)});
        this->end_call();
      });
      if (const Timestamp next = waiting_->values.first_time(); next != kNoTime) waiting_->first.set(next, next);
    }
  }

  void call_for_waiting(In element) {
    try {
      this->template call<true>(element);
    } catch (...) {
      this->fail_for(element_type<In>(), Base::kConsumesSubject ? nullptr : &element);
    }
  }

  void on_timer([[maybe_unused]] std::string_view key, const FiredTimer& timer) override {
    this->extras().timer = &timer;
    if constexpr (Call::kHasOnTimer)
      call_with_key<typename Call::TimerSig>(key, [this](auto&&... all) { this->fn().on_timer(all...); });
  }

  void on_window_expiration([[maybe_unused]] std::string_view key) override {
    if constexpr (Call::kHasOnExpiration) {
      call_with_key<typename Call::ExpirationSig>(key,
                                                  [this](auto&&... all) { this->fn().on_window_expiration(all...); });
    }
  }

  template <class Sig, class Method>
  void call_with_key(std::string_view key, const Method& method) {
    Decoder in(key);
    [&]<std::size_t... Is>(std::index_sequence<Is...>) {
      method(millrace::decode<typename In::Key>(in), this->template extra<ParamOf<Sig, Is + 1>>()...);
    }(std::make_index_sequence<Sig::kArity - 1>{});
  }

  std::unique_ptr<WaitingElementsOf<Call>> waiting_;
  std::unique_ptr<State> state_;
};

/// Refuses a layout that the DoFn or the windowing cannot serve.
void check_state_layout(const graph::Builder& builder, const stage::StateLayout& layout, bool has_on_timer);

template <class Call>
class StatefulLogic final : public stage::KeyedLogic {
  using In = typename Call::In;

 public:
  StatefulLogic(SharedConstant<typename Call::Source> source, const PCollection<In>& input)
      : source_(std::move(source)),
        layout_{.windowing = input.windowing(), .has_expiry_callback = Call::kHasOnExpiration} {
    try {
      stage::StateCursor unused;
      const StateDeclaration declaration(layout_, unused);
      [[maybe_unused]] const WaitingElementsOf<Call> waiting{};
      [[maybe_unused]] const typename Call::Fn::State state{};
    } catch (const std::invalid_argument& error) {
      builder_of(input).refuse(error.what());
    }
    check_state_layout(builder_of(input), layout_, Call::kHasOnTimer);
  }

  std::unique_ptr<stage::Operator> create(stage::StepContext context) const override {
    return std::make_unique<TypedStatefulOperator<Call>>(std::move(context), *source_, layout_);
  }

  const stage::KeyCodec& keys() const override { return keys_; }
  stage::Schemas schemas() const override { return layout_.schemas(); }
  bool has_timers() const override { return layout_.has_expiry_callback || !layout_.timers.empty(); }
  bool has_processing_timers() const override { return layout_.has_processing_timers(); }

  std::unique_ptr<stage::KeyEntry> create_entry(stage::PageStore* pages) const override {
    return std::make_unique<stage::UserStateEntry>(layout_, pages);
  }
  std::unique_ptr<stage::KeyEntry> decode_entry(Decoder& in, const stage::Evolutions& evolutions,
                                                stage::PageStore* pages) const override {
    return std::make_unique<stage::UserStateEntry>(layout_, pages, in, evolutions);
  }

 private:
  SharedConstant<typename Call::Source> source_;
  stage::StateLayout layout_;
  stage::TypedKeyCodec<typename In::Key, typename In::Value> keys_;
};

}  // namespace millrace::detail
