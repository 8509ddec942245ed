#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "millrace/sdk/dofn_operator.h"
#include "millrace/stage/source_throttle.h"

// A splittable DoFn is two steps. The first pairs each element with its restrictions; the second, after a queue that
// spreads the pairs over the workers, processes them.
namespace millrace::detail {

template <class Call>
using RestrictedElement = KV<typename Call::In, typename Call::Tracker::Restriction>;

template <class Call>
class SplitOperator final : public stage::ElementwiseOperator {
 public:
  SplitOperator(stage::StepContext context, const typename Call::Source& source)
      : ElementwiseOperator(std::move(context)), fn_(source.make()) {}

  void setup() override {
    if constexpr (requires { fn_.setup(); }) fn_.setup();
  }

  void teardown() override {
    if constexpr (requires { fn_.teardown(); }) fn_.teardown();
  }

 private:
  void process_rows(stage::Values& values, std::size_t& row, std::size_t end) override {
    const Output<RestrictedElement<Call>> out(*outputs().front());
    for (; row < end; ++row) {
      host().throw_if_stopped();
      const typename Call::In& element = values.as<typename Call::In>()[row];
      const typename Call::Tracker::Restriction whole = fn_.initial_restriction(element);
      if constexpr (requires { fn_.split_restriction(element, whole); } || requires { &Call::Fn::split_restriction; }) {
        for (const auto& piece : fn_.split_restriction(element, whole)) out.emit({element, piece});
      } else {
        out.emit({element, whole});
      }
    }
  }

  typename Call::Fn fn_;
};

template <class Call>
class SplittableOperator final : public DoFnOperator<Call> {
 public:
  SplittableOperator(stage::StepContext context, const typename Call::Source& source)
      : DoFnOperator<Call>(std::move(context), source) {
    if constexpr (kEstimates) {
      for (stage::Outlet* output : this->outputs()) output->allow_skew(Duration::max());
    }
  }

  static double work_in(stage::Values& pairs) {
    double total = 0;
    for ([[maybe_unused]] const auto& [element, restriction] : pairs.as<Pair>()) {
      if constexpr (requires { Call::Fn::restriction_size(element, restriction); }) {
        total += static_cast<double>(Call::Fn::restriction_size(element, restriction));
      } else if constexpr (std::is_same_v<typename Pair::Value, OffsetRange>) {
        total += restriction.known_size();
      }
    }
    return total;
  }

  static bool cut_restriction([[maybe_unused]] stage::Values& only, [[maybe_unused]] double fraction) {
    if constexpr (requires(Pair& pair) { Call::Fn::cut_restriction(pair.key, pair.value, fraction); }) {
      Pair& first = only.as<Pair>()[0];
      auto halves = Call::Fn::cut_restriction(first.key, first.value, fraction);
      if (!halves) return false;
      first.value = std::move(halves->first);
      Pair second{first.key, std::move(halves->second)};
      only.reserve(2);
      only.emplace<Pair>(std::move(second));
      return true;
    } else {
      return false;
    }
  }

  double work_done() const override {
    if constexpr (requires { tracker_->work_done(); }) return tracker_ ? tracker_->work_done() : 0;
    else return 0;
  }

 private:
  using Pair = RestrictedElement<Call>;
  static constexpr bool kEstimates = !std::is_void_v<typename Call::Estimator>;

  void process_rows(stage::Values& values, std::size_t& row, std::size_t end) override {
    for (const Stamp start = this->stamp(); row < end; ++row) {
      this->set_stamp(start);
      process_pair(values.as<Pair>()[row], start);
    }
  }

  /// The stamp's time is the restriction's watermark.
  void process_pair(Pair& pair, const Stamp& stamp) {
    const stage::ThrottledTurn turn(*this);
    if (turn.is_denied()) return defer(std::move(pair), stamp, turn.delayed({}));

    Timestamp watermark = stamp.time;
    typename Call::Tracker& tracker = tracker_.emplace(pair.value, this->host().yield_signal());
    this->extras().tracker = &tracker;
    Continuation next;
    if constexpr (kEstimates) {
      typename Call::Estimator& estimator = estimator_.emplace(*this, stamp.time);
      this->extras().estimator = &estimator;
      next = run(pair.key);
      watermark = estimator.finish();
    } else {
      next = run(pair.key);
    }
    if (next.resumption()) tracker.checkpoint();
    auto residual = tracker.finish();
    if (!residual) return;
    defer({std::move(pair.key), std::move(*residual)}, {watermark, stamp.window, stamp.pane},
          turn.delayed(next.resumption().value_or(stage::Resumption{})));
  }

  void defer(Pair&& residual, const Stamp& stamp, const stage::Resumption& resumption) {
    stage::Batch batch(element_type<Pair>());
    batch.values.reserve(1);
    batch.values.emplace<Pair>(std::move(residual));
    batch.stamps.extend(1, stamp);
    this->host().defer(std::move(batch), resumption);
  }

  Continuation run(typename Call::In& element) {
    if constexpr (std::is_void_v<typename Call::Sig::Result>) {
      this->template call<false>(element);
      return Continuation::done();
    } else {
      return this->template call<false>(element);
    }
  }

  // Of the present call.
  std::optional<typename Call::Tracker> tracker_;
  std::optional<std::conditional_t<kEstimates, typename Call::Estimator, Unit>> estimator_;
};

}  // namespace millrace::detail
