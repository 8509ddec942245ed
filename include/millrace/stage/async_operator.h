#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "millrace/base/retry_policy.h"
#include "millrace/stage/operator.h"

// The untyped side of a step whose function is called asynchronously.
namespace millrace::stage {

class AsyncCalls;

struct AsyncOptions {
  std::size_t most_in_flight = 100;
  std::optional<double> calls_per_second{};
  Duration timeout = std::chrono::seconds(30);

  /// Without a policy, a call is made again only if its service was unavailable, and then without limit.
  std::optional<RetryPolicy> retries{};

  bool keeps_order = true;
  bool calls_key_in_turn = false;  ///< A key's next call starts only once its last has ended.
};

/// How one attempt at a call ended.
struct Answer {
  enum class Kind : std::uint8_t {
    kValue,
    kUnavailable,  ///< The service is at fault.
    kThrown,       ///< The function threw, and it is not known whose fault that is.
    kRejected,     ///< The element is at fault.
    kFatal,
  };

  /// Call only inside a `catch` block.
  static Answer of_current_exception();

  Kind kind = Kind::kValue;
  std::shared_ptr<void> value{};
  std::string cause{};
};

/// Takes the answer of one attempt, from any thread. Only the first counts, and being destroyed without one is a fault.
class Attempt {
 public:
  virtual ~Attempt() = default;
  virtual void answer(Answer answer) = 0;
};

/// One thread's copy of the user's function.
class AsyncFunction {
 public:
  virtual ~AsyncFunction() = default;
  virtual void call(const void* element, const std::shared_ptr<Attempt>& attempt) = 0;
};

/// Answers that spare later elements their calls. One thread uses it.
class AnswerCache {
 public:
  virtual ~AnswerCache() = default;

  /// Returns null if it has no answer for the element.
  virtual std::shared_ptr<void> find(const void* element) = 0;
  virtual void add(const void* element, std::shared_ptr<void> value) = 0;
};

/// The logic of such a step, whose `create` makes an `AsyncOperator`. Thread-safe.
class AsyncLogic : public OperatorFactory {
 public:
  explicit AsyncLogic(const AsyncOptions& options) : options_(options) {}

  const AsyncOptions& options() const { return options_; }

  /// Whether the function answers before it returns, and so needs a thread for each call in flight.
  virtual bool is_blocking() const = 0;
  virtual std::unique_ptr<AsyncFunction> create_function() const = 0;
  virtual std::unique_ptr<AnswerCache> create_cache() const { return nullptr; }

  virtual const ElementType& input_type() const = 0;

  /// Elements that have no keys all give the same.
  virtual std::uint64_t hash_key(const void* element) const = 0;

 private:
  AsyncOptions options_;
};

/// Emits the results of calls. The embedded engine makes the calls itself, and brings each element here with its
/// answer. Elsewhere the operator makes them, and waits for the last at the end of the bundle.
class AsyncOperator : public ElementwiseOperator {
 public:
  AsyncOperator(StepContext context, const AsyncLogic& logic);
  ~AsyncOperator() override;

  /// These are for the rows of the next batch, and must last until that has been processed.
  void set_answers(std::span<Answer> answers) { answers_ = answers; }

  /// Tells the log why calls are being made again.
  void warn(const std::string& cause) const;

  bool wants_ownership() const override { return true; }
  void process(Batch& batch) final;
  void finish_bundle() final;

 private:
  /// May move from `element`, and from `value` unless that is shared.
  virtual void emit_result(void* element, const std::shared_ptr<void>& value) = 0;

  void process_rows(Values& values, std::size_t& row, std::size_t end) final;
  void emit_answered(Duration longest_wait);

  const AsyncLogic& logic_;
  std::span<Answer> answers_;
  std::unique_ptr<AsyncCalls> calls_;
};

}  // namespace millrace::stage
