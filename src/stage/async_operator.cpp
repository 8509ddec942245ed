#include "millrace/stage/async_operator.h"

#include <stdexcept>

#include "millrace/base/log.h"
#include "stage/async_calls.h"

namespace millrace::stage {
namespace {

/// A wait is made in parts of this length, so that the end of the job is noticed.
constexpr Duration kWaitForAnswers{20};

}  // namespace

Answer Answer::of_current_exception() {
  const std::string cause = detail::current_exception_message();
  try {
    throw;
  } catch (const ServiceUnavailable&) {
    return {Kind::kUnavailable, nullptr, cause};
  } catch (const FatalError&) {
    return {Kind::kFatal, nullptr, cause};
  } catch (const std::bad_alloc&) {
    return {Kind::kFatal, nullptr, cause};
  } catch (...) {
    return {Kind::kThrown, nullptr, cause};
  }
}

AsyncOperator::AsyncOperator(StepContext context, const AsyncLogic& logic)
    : ElementwiseOperator(std::move(context)), logic_(logic) {}

AsyncOperator::~AsyncOperator() = default;

void AsyncOperator::warn(const std::string& cause) const {
  log(LogLevel::kWarning, step().error(host().redact(cause) + "; trying again").what());
}

void AsyncOperator::process(Batch& batch) {
  if (!answers_.empty()) {
    ElementwiseOperator::process(batch);
    answers_ = {};
    return;
  }
  if (!calls_) calls_ = std::make_unique<AsyncCalls>(logic_, nullptr);
  calls_->add(owns_input() ? batch.take_front(batch.size()) : batch.copy());
  emit_answered(Duration(0));
  while (calls_->is_full()) emit_answered(kWaitForAnswers);
}

void AsyncOperator::finish_bundle() {
  while (calls_ && !calls_->empty()) emit_answered(kWaitForAnswers);
}

void AsyncOperator::emit_answered(Duration longest_wait) {
  host().throw_if_stopped();
  AsyncCalls::News news = calls_->take_news(longest_wait);
  if (news.trouble) warn(*news.trouble);
  if (news.answered.empty()) return;
  AsyncCalls::Results results = calls_->release(news.answered);
  set_answers(results.answers);
  process(results.elements);
}

void AsyncOperator::process_rows(Values& values, std::size_t& row, std::size_t end) {
  for (; row < end; ++row) {
    const Answer& answer = answers_[row];
    if (answer.kind == Answer::Kind::kFatal) throw FatalError(answer.cause);
    if (answer.kind != Answer::Kind::kValue) throw std::runtime_error(answer.cause);
    emit_result(values.at(row), answer.value);
  }
}

}  // namespace millrace::stage
