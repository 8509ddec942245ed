#include "millrace/stage/operator.h"

#include <fmt/format.h>

#include <new>
#include <stdexcept>
#include <utility>

namespace millrace::stage {

Operator::Operator(StepContext context) : context_(std::move(context)) {}
Operator::~Operator() = default;

void ElementwiseOperator::set_stamp(const Stamp& stamp) {
  stamp_ = stamp;
  for (Outlet* output : outputs()) output->set_stamp(stamp);
}

void ElementwiseOperator::process(Batch& batch) {
  std::size_t row = 0;
  try {
    while (row < batch.size()) {
      const std::size_t end = batch.stamps.run_end(row);
      set_stamp(batch.stamps[row]);
      if (step().failures) {
        for (; row < end; ++row) process_or_divert(batch.values, row);
      } else {
        process_rows(batch.values, row, end);
      }
    }
  } catch (const Aborted&) {
    throw;
  } catch (...) {
    fail(batch.values, row, detail::current_exception_message());
  }
}

void ElementwiseOperator::process_or_divert(Values& values, std::size_t row) {
  for (Outlet* output : outputs()) output->hold();
  try {
    process_rows(values, row, row + 1);
  } catch (const Aborted&) {
    throw;
  } catch (const FatalError&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (...) {
    for (Outlet* output : outputs()) output->discard();
    const std::string message = detail::current_exception_message();
    const std::int64_t count = host().count_failure(step().id);
    if (const auto limit = step().failures.value_or(graph::FailurePolicy{}).limit; limit && count > *limit) {
      throw FatalError(
          fmt::format("more than {} elements failed, which is the limit; the last with: {}", *limit, message));
    }
    emit_failure(values.at(row), host().redact(message));
  }
  for (Outlet* output : outputs()) output->release();
}

void ElementwiseOperator::emit_failure(void*, const std::string&) {
  throw std::logic_error("this step has no dead-letter output");
}

void ElementwiseOperator::fail(const Values& values, std::size_t row, std::string cause) const {
  detail::Printer element;
  if (values.type().print != nullptr && row < values.size()) {
    if (keeps_failed_element()) {
      values.type().print(values.at(row), element);
    } else {
      element.add("(moved into the function; take it by const reference to see it here)");
    }
  }
  host().abort(step().error(std::move(cause), std::move(element).finish()));
}

}  // namespace millrace::stage
