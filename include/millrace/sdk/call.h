#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "millrace/sdk/restriction.h"
#include "millrace/sdk/signature.h"

namespace millrace::detail {

/// Makes each worker's instance of a function by copying it.
template <class Function>
struct CopyOf {
  using Fn = Function;
  static constexpr bool kUsable = std::is_copy_constructible_v<Fn>;
  Fn make() const { return prototype; }
  Fn prototype;
};

/// Makes it by calling a factory.
template <class Factory>
struct MadeBy {
  using Fn = std::invoke_result_t<const Factory&>;
  static constexpr bool kUsable = true;
  Fn make() const { return factory(); }
  Factory factory;
};

/// What sets one element-wise transform apart. Each derives from this, replaces what differs, and adds `Out`,
/// `check_result`, `reject_signature` and `deliver`.
struct ElementwisePolicy {
  /// The part of the element that the function is given.
  template <class In>
  using Subject = In;
  template <class In>
  static In& subject(In& element) {
    return element;
  }
  template <class In>
  static consteval bool check_input() {
    return true;
  }

  static constexpr bool kTakesOutputs = false;     ///< The function may ask for `Output` and `MultiOutput`.
  static constexpr bool kOneForOne = false;        ///< `deliver` emits one element, and leaves its stamp alone.
  static constexpr bool kEmitsResult = false;      ///< That element is the function's result, as it is.
  static constexpr bool kSelects = false;          ///< `deliver` emits the element, as it is, if the result is true.
  static constexpr bool kForwardsElement = false;  ///< `deliver` passes some of the element on.
  static constexpr bool kForwardsSubject = false;  ///< That includes the subject, which the function may only read.
};

template <class From, class To>
inline constexpr bool kTruncates = [] {
  if constexpr (std::is_arithmetic_v<From> && std::is_integral_v<To>) {
    return std::is_floating_point_v<From> || sizeof(To) < sizeof(From);
  } else {
    return false;
  }
}();

template <class Param, class Value>
concept Accepts = std::is_convertible_v<const Value&, Param> ||
                  (std::is_same_v<std::remove_cvref_t<Param>, Value> && !std::is_lvalue_reference_v<Param>);

/// Whether the parameter is the standard container that the view can stand for.
template <class Param, class View>
concept IsContainerOf =
    requires(const View& view) { view.begin_view_call(); } && std::is_same_v<Param, const typename View::Container&>;

/// What a transform's `with_` methods have chosen.
struct Features {
  bool tagged = false;
  bool diverts = false;
  bool retries = false;
  bool in_time_order = false;

  constexpr Features with(bool Features::* feature) const {
    Features more = *this;
    more.*feature = true;
    return more;
  }
};

/// All that is known at compile time of one function in one step.
template <class Policy_, class Source_, class In_, Features Chosen, class... Views>
struct Call {
  using Policy = Policy_;
  using Source = Source_;
  using In = In_;
  using Fn = typename Source::Fn;
  using Subject = typename Policy::template Subject<In>;
  using Sig = decltype(deduce_signature<Fn, Subject, Views...>());
  using FinishSig = decltype(optional_signature<Fn>(kFinishBundle));
  using TimerSig = decltype(optional_signature<Fn>(kOnTimer));
  using ExpirationSig = decltype(optional_signature<Fn>(kOnExpiration));
  using ViewTypes = std::tuple<Views...>;

  static constexpr bool kDiverts = Chosen.diverts;
  static constexpr bool kInTimeOrder = Chosen.in_time_order;
  static constexpr bool kCatches = Chosen.diverts || Chosen.retries;
  static constexpr std::size_t kFirstExtra = 1 + sizeof...(Views);

  using Tracker = ParamWith<Role::kTracker, Sig, kFirstExtra>;
  using Estimator = ParamWith<Role::kEstimator, Sig, kFirstExtra>;
  static constexpr bool kSplittable = !std::is_void_v<Tracker>;
  static constexpr bool kStateful = requires { typename Fn::State; } && kHasParam<Sig, kFirstExtra, Role::kState>;
  static constexpr bool kHasOnTimer = requires { &Fn::on_timer; };
  static constexpr bool kHasOnExpiration = requires { &Fn::on_window_expiration; };

  /// The first parameter with this role of any of the methods, or `void`.
  template <Role Wanted>
  using AnyParam = typename FirstPresent<ParamWith<Wanted, Sig, kFirstExtra>, ParamWith<Wanted, FinishSig>,
                                         ParamWith<Wanted, TimerSig, 1>, ParamWith<Wanted, ExpirationSig, 1>>::type;
  using OutputParam = AnyParam<Role::kOutput>;

  static consteval bool check() {
    if constexpr (!Source::kUsable) {
      static_assert(kNever<Fn>,
                    "Each worker gets its own copy of a function, and this one cannot be copied. Pass ParDo a factory, "
                    "as in ParDo([path] { return MyFn(path); }), or hold the resource in a millrace::Shared.");
    } else if constexpr (!takes_element()) {
      Policy::template reject_signature<Fn, In>();
    } else if constexpr (kTruncates<Subject, std::remove_cvref_t<ParamOf<Sig, 0>>>) {
      static_assert(kNever<Subject, ParamOf<Sig, 0>>,
                    "The function's parameter is narrower than the element, and would truncate it. Take the element's "
                    "own type, such as std::int64_t or double.");
    } else if constexpr (!takes_views(std::index_sequence_for<Views...>{})) {
      static_assert(kNever<Fn>,
                    "After the element, the function must take each side input of with_side_inputs, in order and by "
                    "const reference: a T for AsSingleton, a ListView<T> or std::vector<T> for AsList, an Iterable<T> "
                    "for AsIterable, a MapView<K, V> for AsMap, a MultimapView<K, V> for AsMultimap.");
    } else if constexpr (kHasParam<Sig, kFirstExtra, Role::kUnknown, Role::kFiredTimer> ||
                         kHasParam<Sig, kFirstExtra, Role::kState> != kStateful ||
                         (!kSplittable && !std::is_void_v<Estimator>) ||
                         (!Policy::kTakesOutputs && kHasParam<Sig, kFirstExtra, Role::kOutput, Role::kMultiOutput,
                                                              Role::kTracker, Role::kState>)) {
      Policy::template reject_signature<Fn, In>();
    } else {
      return check_outputs();
    }
    return false;
  }

 private:
  static consteval bool takes_element() {
    if constexpr (Sig::kArity == 0) {
      return false;
    } else {
      return Accepts<ParamOf<Sig, 0>, Subject>;
    }
  }

  template <std::size_t... Is>
  static consteval bool takes_views(std::index_sequence<Is...>) {
    if constexpr (Sig::kArity < kFirstExtra) {
      return false;
    } else {
      // A large view taken by value would be copied for every element.
      return ((std::is_same_v<ParamOf<Sig, Is + 1>, const Views&> || IsContainerOf<ParamOf<Sig, Is + 1>, Views> ||
               (std::is_convertible_v<const Views&, ParamOf<Sig, Is + 1>> &&
                std::is_trivially_copyable_v<std::remove_cvref_t<ParamOf<Sig, Is + 1>>> &&
                !kTruncates<Views, std::remove_cvref_t<ParamOf<Sig, Is + 1>>>)) &&
              ...);
    }
  }

  /// A method that is there but would never be called is a fault that nothing else would show.
  static consteval bool has_callable_life_cycle() {
    using FinishOutput = ParamWith<Role::kOutput, FinishSig>;
    return (!requires { &Fn::setup; } || requires(Fn& fn) { fn.setup(); }) &&
           (!requires { &Fn::start_bundle; } || requires(Fn& fn) { fn.start_bundle(); }) &&
           (!requires { &Fn::teardown; } || requires(Fn& fn) { fn.teardown(); }) &&
           (requires { &Fn::finish_bundle; } || !requires(Fn& fn, MultiOutput& out) { fn.finish_bundle(out); }) &&
           !kHasParam<FinishSig, 0, Role::kTimestamp, Role::kWindow, Role::kPane, Role::kTracker, Role::kEstimator, Role::kState, Role::kFiredTimer, Role::kUnknown> &&
           (std::is_void_v<FinishOutput> || (Policy::kTakesOutputs && std::is_same_v<FinishOutput, OutputParam>));
  }

  template <class Method>
  static consteval bool takes_key() {
    if constexpr (Method::kArity == 0) {
      return false;
    } else {
      using MethodOutput = ParamWith<Role::kOutput, Method, 1>;
      return std::is_convertible_v<const typename In::Key&, ParamOf<Method, 0>> &&
             !kHasParam<Method, 1, Role::kTracker, Role::kEstimator, Role::kUnknown> &&
             (std::is_void_v<MethodOutput> || std::is_same_v<MethodOutput, OutputParam>);
    }
  }

  static consteval bool check_state() {
    if constexpr (kInTimeOrder && (!kStateful || kHasParam<Sig, kFirstExtra, Role::kPane>)) {
      static_assert(kNever<Fn>,
                    "ParDo: in_time_order() needs a DoFn whose process takes its State&, and does not take the Pane.");
      return false;
    } else if constexpr (!kStateful) {
      constexpr bool kStray = kHasOnTimer || kHasOnExpiration;
      static_assert(
          !kStray,
          "ParDo: a DoFn with on_timer or on_window_expiration needs a struct State, which process takes as State&.");
      return !kStray;
    } else if constexpr (!require_groupable<In>()) {
      return false;
    } else if constexpr (kSplittable || kCatches ||
                         !std::is_same_v<ParamWith<Role::kState, Sig, kFirstExtra>, typename Fn::State>) {
      static_assert(
          kNever<Fn>,
          "ParDo: a stateful DoFn takes its own State&, and cannot be splittable or have with_failures() or "
          "with_retries(), since a failed call's changes to state would stay. Do what may throw in a step before.");
      return false;
    } else {
      constexpr bool kFit =
          (!kHasOnTimer || takes_key<TimerSig>()) &&
          (!kHasOnExpiration || (takes_key<ExpirationSig>() && !kHasParam<ExpirationSig, 1, Role::kFiredTimer>));
      static_assert(kFit,
                    "ParDo: on_timer and on_window_expiration take the key first, then any of State&, the outputs of "
                    "process, Timestamp, Window and, for on_timer, FiredTimer.");
      return kFit;
    }
  }

  static consteval bool check_outputs() {
    constexpr bool kHasRestriction = requires(Fn& fn, const In& element) { fn.initial_restriction(element); };
    if constexpr (!has_callable_life_cycle()) {
      static_assert(
          kNever<Fn>,
          "A DoFn's setup, start_bundle and teardown take no parameters. Its finish_bundle takes none, or the "
          "Output<T>& or MultiOutput& that process does, spelt out.");
    } else if constexpr (!check_state()) {
      return false;
    } else if constexpr (Chosen.tagged == std::is_void_v<AnyParam<Role::kMultiOutput>>) {
      static_assert(kNever<Fn>,
                    "ParDo: a function that takes a MultiOutput& needs .with_output_tags(...), and the reverse.");
    } else if constexpr (kSplittable != kHasRestriction) {
      static_assert(kNever<Fn>,
                    "ParDo: a splittable DoFn needs both initial_restriction(const In&) and a tracker, such as "
                    "OffsetTracker&, among the parameters of process.");
    } else if constexpr (kSplittable && kCatches) {
      static_assert(kNever<Fn>,
                    "ParDo: a splittable DoFn cannot have with_failures() or with_retries(), since earlier parts of an "
                    "element's output "
                    "are gone by then. Catch the exception in process, and emit it to a tagged output.");
    } else if constexpr (!kFacts<In>.copyable && (kCatches || Policy::kForwardsSubject) &&
                         !std::is_lvalue_reference_v<ParamOf<Sig, 0>>) {
      static_assert(kNever<Fn>,
                    "This step needs its element after the call and cannot copy it. Take it by const reference.");
    } else if constexpr (Policy::template check_result<Call>()) {
      using Out = typename Policy::template Out<Call>;
      if constexpr (std::is_void_v<Out>) return true;
      else return require_element<Out>();
    }
    return false;
  }
};

}  // namespace millrace::detail
