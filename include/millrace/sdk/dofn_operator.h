#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "millrace/sdk/call.h"
#include "millrace/stage/operator.h"

namespace millrace {

/// An element whose function threw, under `with_failures()`.
template <class T>
struct Failure {
  T element;
  std::string step;
  std::string message;
};

namespace detail {

/// Owns one worker's instance of a function, runs its life cycle, and supplies what its parameters ask for.
template <class Call, class Base = stage::ElementwiseOperator>
class DoFnOperator : public Base {
 public:
  using In = typename Call::In;
  using Subject = typename Call::Subject;
  using Sig = typename Call::Sig;

  DoFnOperator(stage::StepContext context, const typename Call::Source& source)
      : Base(std::move(context)),
        fn_(source.make()),
        multi_output_(*this),
        abort_handlers_(this->host()),
        finalizer_(this->host()) {
    if constexpr (!std::is_void_v<typename Call::OutputParam>) output_.emplace(*this->outputs().front());
  }

  void setup() override {
    if constexpr (requires { fn_.setup(); }) fn_.setup();
  }

  void start_bundle() override {
    if constexpr (requires { fn_.start_bundle(); }) fn_.start_bundle();
  }

  void finish_bundle() override {
    if constexpr (requires { &Call::Fn::finish_bundle; }) {
      this->set_stamp({.time = this->stamp().time});
      [this]<std::size_t... Is>(std::index_sequence<Is...>) {
        fn_.finish_bundle(this->extra<ParamOf<typename Call::FinishSig, Is>>()...);
      }(std::make_index_sequence<Call::FinishSig::kArity>{});
    }
  }

  void teardown() override {
    if constexpr (requires { fn_.teardown(); }) fn_.teardown();
  }

 protected:
  /// Whether the function takes the subject by value or by rvalue reference.
  static constexpr bool kConsumesSubject =
      std::is_same_v<std::remove_cvref_t<ParamOf<Sig, 0>>, Subject> && !std::is_lvalue_reference_v<ParamOf<Sig, 0>>;

  template <bool MayMove>
  decltype(auto) call(Subject& subject) {
    return [&]<std::size_t... Is>(std::index_sequence<Is...>) -> decltype(auto) {
      if constexpr (HasProcess<typename Call::Fn, Subject>) {
        return fn_.process(pass<MayMove>(subject), argument<Is + 1>()...);
      } else if constexpr (std::is_member_pointer_v<typename Call::Fn>) {
        return std::invoke(fn_, pass<MayMove>(subject), argument<Is + 1>()...);
      } else {
        return fn_(pass<MayMove>(subject), argument<Is + 1>()...);
      }
    }(std::make_index_sequence<Sig::kArity - 1>{});
  }

  /// What a subclass supplies for parameters of these kinds.
  struct Extras {
    void* tracker = nullptr;
    void* estimator = nullptr;
    void* state = nullptr;
    const FiredTimer* timer = nullptr;
  };

  Extras& extras() { return extras_; }
  typename Call::Fn& fn() { return fn_; }

  template <class Param>
  decltype(auto) extra() {
    using T = std::remove_cvref_t<Param>;
    constexpr Role kRole = role_of<Param>();
    if constexpr (kRole == Role::kOutput) return *output_;  // NOLINT(bugprone-unchecked-optional-access)
    else if constexpr (kRole == Role::kMultiOutput) return (multi_output_);
    else if constexpr (kRole == Role::kAbortHandlers) return (abort_handlers_);
    else if constexpr (kRole == Role::kFinalizer) return (finalizer_);
    else if constexpr (kRole == Role::kCheckpointInfo) return this->host().checkpoint_info();
    else if constexpr (kRole == Role::kBudget) return MemoryBudget{this->host().limits().buffer_bytes};
    else if constexpr (kRole == Role::kTimestamp) return (this->stamp().time);
    else if constexpr (kRole == Role::kWindow) return (this->stamp().window);
    else if constexpr (kRole == Role::kPane) return (this->stamp().pane);
    else if constexpr (kRole == Role::kFiredTimer) return *extras_.timer;
    else if constexpr (kRole == Role::kState) return *static_cast<T*>(extras_.state);
    else return *static_cast<T*>(kRole == Role::kTracker ? extras_.tracker : extras_.estimator);
  }

 private:
  template <bool MayMove>
  static decltype(auto) pass(Subject& subject) {
    if constexpr (!kConsumesSubject) return std::as_const(subject);
    else if constexpr (MayMove) return std::move(subject);
    else return Subject(std::as_const(subject));
  }

  template <std::size_t I>
  decltype(auto) argument() {
    if constexpr (I < Call::kFirstExtra) {
      using View = std::tuple_element_t<I - 1, typename Call::ViewTypes>;
      const View& view = *static_cast<const View*>(this->side_input(I - 1));
      if constexpr (requires { view.begin_view_call(); }) view.begin_view_call();
      return view;
    } else {
      return extra<ParamOf<Sig, I>>();
    }
  }

  typename Call::Fn fn_;
  Extras extras_;
  std::optional<std::conditional_t<std::is_void_v<typename Call::OutputParam>, Unit, typename Call::OutputParam>>
      output_;
  MultiOutput multi_output_;
  AbortHandlers abort_handlers_;
  BundleFinalizer finalizer_;
};

/// The loop around a function that is not splittable.
template <class Call>
class PlainOperator final : public DoFnOperator<Call> {
  using Base = DoFnOperator<Call>;
  using In = typename Call::In;
  using Policy = typename Call::Policy;

  static constexpr bool kMovesIntoCall = Base::kConsumesSubject && !Call::kCatches && !Policy::kForwardsSubject &&
                                         !std::is_trivially_copyable_v<typename Call::Subject>;
  static constexpr bool kCopyable = kFacts<In>.copyable;
  static constexpr bool kMoves = kMovesIntoCall || (Policy::kForwardsElement && !std::is_trivially_copyable_v<In>) ||
                                 (!kCopyable && (Call::kCatches || Base::kConsumesSubject || Policy::kForwardsElement));

  /// A function that takes an element and gives one like it would carry off the buffers that a source means to reuse.
  static constexpr bool kReturnsBuffers = Policy::kOneForOne && kMovesIntoCall && !Policy::kForwardsElement &&
                                          std::is_same_v<typename Call::Sig::Result, In> &&
                                          std::is_default_constructible_v<In> && std::is_nothrow_move_assignable_v<In>;

  /// A string is moved into a recycled one instead, whose buffer it frees.
  static constexpr bool kMakesInPlace = Policy::kEmitsResult && std::is_class_v<typename Call::Sig::Result> &&
                                        !std::is_const_v<typename Call::Sig::Result> &&
                                        !std::is_same_v<typename Call::Sig::Result, std::string>;

  static constexpr bool kSelects = Policy::kSelects && Call::Sig::kArity == 1 && !Call::kCatches && kCopyable;

 public:
  using Base::Base;

  bool wants_ownership() const override { return kMoves; }

 private:
  bool keeps_failed_element() const override { return !(kMovesIntoCall && this->owns_input()); }

  bool keeps_output_stamps() const override { return true; }

  bool is_one_for_one() const override {
    return (Policy::kOneForOne || requires { requires Call::Fn::kEmitsOneForOne; }) &&
           !kHasParam<typename Call::Sig, Call::kFirstExtra, Role::kTimestamp, Role::kWindow, Role::kPane>;
  }

  bool only_selects() const override { return kSelects; }

  void process_rows(stage::Values& values, std::size_t& row, std::size_t end) override {
    if constexpr (kSelects) select(values.as<In>().data(), row, end);
    else emit_results(values, row, end);
  }

  /// It has no branch on a result, since those can seldom be predicted.
  void select(In* elements, std::size_t& row, std::size_t end) {
    const stage::Host& host = this->host();
    std::vector<std::uint32_t>& selection = this->selection();
    selection.resize(end - row);
    std::uint32_t* next = selection.data();
    for (std::size_t at = row; at < end; row = ++at) {
      host.throw_if_stopped();
      *next = static_cast<std::uint32_t>(at);
      next += static_cast<bool>(this->template call<false>(elements[at])) ? 1 : 0;
    }
    selection.resize(static_cast<std::size_t>(next - selection.data()));
  }

  void emit_results(stage::Values& values, std::size_t& row, std::size_t end) {
    if constexpr (kMoves && kCopyable) {
      if (!this->owns_input()) return loop<false>(values.as<In>().data(), row, end);
    }
    if constexpr (kReturnsBuffers) {
      if (values.is_refilled()) return trade_places(values.as<In>().data(), row, end);
    }
    loop<kMoves>(values.as<In>().data(), row, end);
    if constexpr (requires { this->fn().finish_batch(); }) {
      if (end == values.size()) this->fn().finish_batch();
    }
  }

  template <bool Owned>
  void loop(In* elements, std::size_t& row, std::size_t end) {
    using Forwarded = std::conditional_t<Owned, In&&, const In&>;
    constexpr bool kMayMove = Owned && (kMovesIntoCall || !kCopyable);
    const stage::Host& host = this->host();
    for (std::size_t at = row; at < end; row = ++at) {
      host.throw_if_stopped();
      auto& subject = Policy::subject(elements[at]);
      if constexpr (std::is_void_v<typename Call::Sig::Result>) {
        this->template call<kMayMove>(subject);
      } else if constexpr (kMakesInPlace) {
        this->outputs().front()->template emplace_made<typename Call::Sig::Result>(
            [&] { return this->template call<kMayMove>(subject); });
      } else {
        Policy::template deliver<typename Policy::template Out<Call>>(static_cast<Forwarded>(elements[at]),
                                                                      this->template call<kMayMove>(subject), *this);
      }
    }
  }

  /// `to` has been moved from, so constructing it again costs less than assigning to it.
  [[gnu::flatten]] static void replace(In& to, In& from) {
    if constexpr (std::is_nothrow_move_constructible_v<In>) {
      std::destroy_at(&to);
      std::construct_at(&to, std::move(from));
    } else {
      to = std::move(from);
    }
  }

  /// Leaves a recycled output in the place of each input.
  void trade_places(In* elements, std::size_t& row, std::size_t end) {
    stage::Outlet& out = *this->outputs().front();
    for (std::size_t at = row; at < end; row = ++at) {
      this->host().throw_if_stopped();
      In result = this->template call<true>(elements[at]);
      out.refill<In>([&](In& recycled) {
        replace(elements[at], recycled);
        replace(recycled, result);
      });
    }
  }

  void emit_failure(void* element, const std::string& message) override {
    if constexpr (Call::kDiverts) {
      using Source = std::conditional_t<kCopyable, const In&, In&&>;
      this->outputs().back()->template emplace<Failure<In>>(
          Failure<In>{static_cast<Source>(*static_cast<In*>(element)), this->step().name, message});
    }
  }
};

template <class Operator, class Source>
class DoFnFactory final : public stage::OperatorFactory {
 public:
  explicit DoFnFactory(SharedConstant<Source> source) : source_(std::move(source)) {}

  [[gnu::cold]] std::unique_ptr<stage::Operator> create(stage::StepContext context) const override {
    return std::unique_ptr<stage::Operator>(new Operator(std::move(context), *source_));
  }

  bool cut_restriction([[maybe_unused]] stage::Values& input, [[maybe_unused]] double fraction) const override {
    if constexpr (requires { Operator::cut_restriction(input, fraction); })
      return Operator::cut_restriction(input, fraction);
    else return false;
  }

  double work_in([[maybe_unused]] stage::Values& inputs) const override {
    if constexpr (requires { Operator::work_in(inputs); }) return Operator::work_in(inputs);
    else return 0;
  }

 private:
  SharedConstant<Source> source_;
};

}  // namespace detail
}  // namespace millrace
