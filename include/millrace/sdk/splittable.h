#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "millrace/sdk/dofn_operator.h"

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
  using DoFnOperator<Call>::DoFnOperator;

 private:
  using Pair = RestrictedElement<Call>;

  void process_rows(stage::Values& values, std::size_t& row, std::size_t end) override {
    for (; row < end; ++row) {
      Pair& pair = values.as<Pair>()[row];
      typename Call::Tracker tracker(pair.value, this->host().yield_requested());
      if constexpr (std::is_void_v<typename Call::Sig::Result>) {
        this->template call<false>(pair.key, &tracker);
      } else if (this->template call<false>(pair.key, &tracker).should_resume()) {
        tracker.checkpoint();
      }
      if (auto residual = tracker.finish()) defer({std::move(pair.key), std::move(*residual)});
    }
  }

  void defer(Pair pair) {
    stage::Batch batch(element_type<Pair>());
    batch.values.reserve(1);
    batch.values.emplace<Pair>(std::move(pair));
    batch.stamps.extend(1, this->stamp());
    this->host().defer(std::move(batch));
  }
};

}  // namespace millrace::detail
