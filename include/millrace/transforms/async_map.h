#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "millrace/base/completion.h"
#include "millrace/sdk/elementwise.h"
#include "millrace/stage/async_operator.h"

namespace millrace {
namespace detail {

/// What `AsyncMap`'s options have chosen, and the parts of it that need no template.
struct AsyncSettings {
  /// Returns the step's outputs.
  std::vector<graph::CollectionId> add_step(const PBegin& pipeline, graph::CollectionId input,
                                            std::shared_ptr<const stage::AsyncLogic> logic, const ElementType& output,
                                            const ElementType& failure) const;

  stage::AsyncOptions options{};
  std::optional<graph::FailurePolicy> failures{};
};

template <class T>
concept Future = requires(T future) {
  future.wait();
  future.get();
};

/// Tells which of the three forms a function has, when it is called with an `Argument`.
template <class Fn, class Argument>
struct AsyncForm {
  static auto result() {
    using Sig = decltype(deduce_signature<Fn, Argument>());
    if constexpr (std::is_invocable_v<Fn&, const Argument&>) {
      using Returned = std::remove_cvref_t<std::invoke_result_t<Fn&, const Argument&>>;
      if constexpr (Future<Returned>) {
        return std::type_identity<std::remove_cvref_t<decltype(std::declval<Returned>().get())>>{};
      } else {
        return std::type_identity<Returned>{};
      }
    } else if constexpr (Sig::kArity == 2) {
      using Done = std::remove_cvref_t<ParamOf<Sig, 1>>;
      if constexpr (kIsInstanceOf<Done, Completion> && std::is_invocable_v<Fn&, const Argument&, Done>) {
        return std::type_identity<typename Done::Value>{};
      } else {
        return std::type_identity<void>{};
      }
    } else {
      return std::type_identity<void>{};
    }
  }

  /// It is `void` if the function has none of the forms.
  using Result = typename decltype(result())::type;
  static constexpr bool kIsBlocking = std::is_invocable_v<Fn&, const Argument&>;
};

template <class T>
class AttemptReceiver final : public Completion<T>::Receiver {
 public:
  explicit AttemptReceiver(std::shared_ptr<stage::Attempt> attempt) : attempt_(std::move(attempt)) {}

  void succeed(T value) override { attempt_->answer({.value = std::make_shared<T>(std::move(value))}); }
  void fail(std::string cause, bool may_retry) override {
    using enum stage::Answer::Kind;
    attempt_->answer({may_retry ? kUnavailable : kRejected, nullptr, std::move(cause)});
  }

 private:
  std::shared_ptr<stage::Attempt> attempt_;
};

/// `Policy` says what part of an element the function gets, and what becomes of its result.
template <class Policy, class Fn, class In>
class TypedAsyncLogic final : public stage::AsyncLogic {
 public:
  using Form = AsyncForm<Fn, typename Policy::template Argument<In>>;
  using Result = typename Form::Result;
  using Out = typename Policy::template Out<In, Result>;

  TypedAsyncLogic(const stage::AsyncOptions& options, Policy policy, Fn fn)
      : AsyncLogic(options), policy_(std::move(policy)), fn_(std::move(fn)) {}

  std::unique_ptr<stage::Operator> create(stage::StepContext context) const override {
    return std::make_unique<Emitter>(std::move(context), *this);
  }
  bool is_blocking() const override { return Form::kIsBlocking; }
  std::unique_ptr<stage::AsyncFunction> create_function() const override { return std::make_unique<Function>(fn_); }
  std::unique_ptr<stage::AnswerCache> create_cache() const override { return policy_.template create_cache<In>(); }
  const ElementType& input_type() const override { return element_type<In>(); }

  std::uint64_t hash_key([[maybe_unused]] const void* element) const override {
    if constexpr (kIsInstanceOf<In, KV>) {
      if constexpr (KeyType<typename In::Key>) return hash_value(static_cast<const In*>(element)->key);
    }
    return 0;
  }

 private:
  class Function final : public stage::AsyncFunction {
   public:
    explicit Function(Fn fn) : fn_(std::move(fn)) {}

    void call(const void* element, const std::shared_ptr<stage::Attempt>& attempt) override {
      const auto& argument = Policy::argument(*static_cast<const In*>(element));
      if constexpr (!Form::kIsBlocking) {
        fn_(argument, Completion<Result>(std::make_shared<AttemptReceiver<Result>>(attempt)));
      } else if constexpr (Future<std::remove_cvref_t<decltype(fn_(argument))>>) {
        attempt->answer({.value = std::make_shared<Result>(fn_(argument).get())});
      } else {
        attempt->answer({.value = std::make_shared<Result>(fn_(argument))});
      }
    }

   private:
    Fn fn_;
  };

  class Emitter final : public stage::AsyncOperator {
   public:
    using AsyncOperator::AsyncOperator;

   private:
    void emit_result(void* element, const std::shared_ptr<void>& value) override {
      Policy::emit(*static_cast<In*>(element), *static_cast<Result*>(value.get()), Output<Out>(*outputs().front()));
    }
    void emit_failure(void* element, const std::string& message) override {
      outputs().back()->template emplace<Failure<In>>(
          Failure<In>{std::move(*static_cast<In*>(element)), step().name, message});
    }
  };

  Policy policy_;
  Fn fn_;
};

struct AsyncMapPolicy {
  template <class In>
  using Argument = In;
  template <class In, class Result>
  using Out = Result;

  template <class In>
  static consteval bool check_input() {
    return require_coder<In>();
  }
  template <class In>
  static const In& argument(const In& element) {
    return element;
  }
  template <class In, class Result>
  static void emit(In&, Result& result, const Output<Result>& out) {
    out.emit(std::move(result));
  }
  template <class In>
  static std::unique_ptr<stage::AnswerCache> create_cache() {
    return nullptr;
  }
};

/// The transform that `AsyncMap` and `LookupJoin` return.
template <class Policy, class Fn, bool Diverts = false>
class AsyncTransform : public LibraryTransform {
 public:
  AsyncTransform(const LibraryTransform& base, Fn fn, Policy policy = {}, const AsyncSettings& settings = {})
      : LibraryTransform(base), fn_(std::move(fn)), policy_(std::move(policy)), settings_(settings) {}

  /// At most this many calls are in flight.
  [[nodiscard]] AsyncTransform with_limit(std::size_t calls) const {
    return with(&stage::AsyncOptions::most_in_flight, calls);
  }

  /// Attempts are spaced evenly, so that no more than this many start in a second.
  [[nodiscard]] AsyncTransform with_rate(double calls_per_second) const {
    return with(&stage::AsyncOptions::calls_per_second, calls_per_second);
  }

  /// An attempt that takes longer counts as finding its service unavailable.
  [[nodiscard]] AsyncTransform with_timeout(Duration timeout) const {
    return with(&stage::AsyncOptions::timeout, timeout);
  }

  /// Limits the attempts at a service that is unavailable, and grants as many to a function that throws.
  [[nodiscard]] AsyncTransform with_retries(const RetryPolicy& policy = {}) const {
    return with(&stage::AsyncOptions::retries, policy);
  }

  /// Each result is emitted as it comes.
  [[nodiscard]] AsyncTransform unordered() const { return with(&stage::AsyncOptions::keeps_order, false); }

  /// A key's next call starts only once its last has ended, as updates may need.
  [[nodiscard]] AsyncTransform one_at_a_time_per_key() const {
    return with(&stage::AsyncOptions::calls_key_in_turn, true);
  }

  /// An element whose call has failed for good goes to a second collection. With more than `limit`, the job fails.
  [[nodiscard]] auto with_failures(std::optional<std::int64_t> limit = std::nullopt) const {
    return AsyncTransform<Policy, Fn, true>(*this, fn_, policy_, {settings_.options, graph::FailurePolicy{limit}});
  }

  /// For a `LookupJoin`: keeps the answers for the `keys` most recently used keys, each for at most `keep_for`.
  [[nodiscard]] AsyncTransform with_cache(std::size_t keys, Duration keep_for) const
    requires requires { Policy{keys, keep_for}; }
  {
    // Elements that come while their key's call is in flight wait for that one answer.
    AsyncTransform copy = one_at_a_time_per_key();
    copy.policy_ = Policy{keys, keep_for};
    return copy;
  }

  template <class In>
  [[gnu::cold]] auto expand(const PCollection<In>& input) const {
    if constexpr (!Policy::template check_input<In>()) {
      return Rejected{};
    } else if constexpr (!kFacts<In>.copyable) {
      static_assert(kNever<In>,
                    "AsyncMap and LookupJoin keep an element while its call is made, so it must be copyable.");
      return Rejected{};
    } else if constexpr (std::is_void_v<typename AsyncForm<Fn, typename Policy::template Argument<In>>::Result>) {
      static_assert(
          kNever<Fn, In>,
          "AsyncMap and LookupJoin: the function must take the element, or for LookupJoin its key, by const "
          "reference. It then returns a value or a future, or takes a Completion<T> with its type spelt out.");
      return Rejected{};
    } else {
      using Logic = TypedAsyncLogic<Policy, Fn, In>;
      using Out = typename Logic::Out;
      static_cast<void>(require_element<Out>());
      const std::vector<graph::CollectionId> outputs = settings_.add_step(
          input.pipeline(), input.id(), make_shared_as<stage::AsyncLogic, Logic>(settings_.options, policy_, fn_),
          element_type<Out>(), element_type<std::conditional_t<Diverts, Failure<In>, Out>>());
      PCollection<Out> results(input.pipeline(), outputs.front());
      if constexpr (Diverts) return WithFailures<PCollection<Out>, In>{results, {input.pipeline(), outputs.back()}};
      else return results;
    }
  }

 private:
  template <class Field, class Value>
  AsyncTransform with(Field stage::AsyncOptions::* option, const Value& value) const {
    AsyncTransform copy = *this;
    copy.settings_.options.*option = value;
    return copy;
  }

  Fn fn_;
  Policy policy_;
  AsyncSettings settings_;
};

}  // namespace detail

/// A `Map` with many calls in flight, for which no worker waits. `fn` has one of three forms:
///
///     void(const In&, Completion<Out>)  // Starts a call and returns. It is called from one thread.
///     Out(const In&)                    // Blocks. Each call in flight has a thread, with its own copy of `fn`.
///     std::future<Out>(const In&)       // The same.
///
/// The results of a `KV`'s key keep the order of its elements, and so do all results if there are no keys. It has the
/// settings of `AsyncTransform`.
template <class Fn>
auto AsyncMap(Fn fn, SourceLine line = SourceLine::current()) {
  return detail::AsyncTransform<detail::AsyncMapPolicy, Fn>({"AsyncMap", line}, std::move(fn));
}

}  // namespace millrace
