#include "millrace/stage/operator.h"

#include <fmt/format.h>

#include <algorithm>
#include <new>
#include <stdexcept>
#include <utility>

#include "millrace/base/retry.h"

namespace millrace::stage {

Operator::Operator(StepContext context) : context_(std::move(context)) {
  for (Outlet* output : outputs()) output->allow_skew(step().options().allowed_skew);
}
Operator::~Operator() = default;

void Operator::fail_for(const ElementType& type, const void* element) const {
  // If a later step has failed, this only passes that on.
  host().throw_if_stopped();
  detail::Printer printer;
  if (type.print != nullptr && element != nullptr) type.print(element, printer);
  host().abort(step().error(detail::current_exception_message(), std::move(printer).finish()));
}

void ElementwiseOperator::set_stamp(const Stamp& stamp) {
  stamp_ = stamp;
  for (Outlet* output : outputs()) output->set_stamp(stamp);
}

void ElementwiseOperator::process(Batch& batch) {
  std::size_t row = 0;
  try {
    const bool ignores_stamps =
        is_one_for_one() && !step().options().failures && !step().options().retries && step().side_inputs.empty();
    if (only_selects()) {
      process_rows(batch.values, row, batch.size());
      outputs().front()->emit_rows(batch, selection_, owns_input() || !wants_ownership());
    } else if (!ignores_stamps) {
      process_runs(batch, row);
    } else if (place_finder() != nullptr) {
      process_traced(batch, row, *place_finder());
    } else {
      process_one_for_one(batch, row);
    }
  } catch (const Aborted&) {
    throw;
  } catch (...) {
    fail(batch.values, row, detail::current_exception_message());
  }
}

void ElementwiseOperator::process_runs(Batch& batch, std::size_t& row) {
  const Stamps& stamps = batch.stamps;
  const bool is_guarded = step().options().failures || step().options().retries;
  const bool differ_only_in_time = keeps_output_stamps() && stamps.windows().is_shared() && stamps.panes().is_shared();
  while (row < batch.size()) {
    const std::size_t end = run_end(stamps, row);
    stamp_.time = stamps.times()[row];
    if (row != 0 && differ_only_in_time) {
      for (Outlet* output : outputs()) output->set_time(stamp_.time);
    } else {
      if (row == 0 || stamps.windows()[row] != stamp_.window) {
        stamp_.window = stamps.windows()[row];
        fetch_side_inputs();
      }
      stamp_.pane = stamps.panes()[row];
      for (Outlet* output : outputs()) output->set_stamp(stamp_);
    }
    if (is_guarded) {
      for (; row < end; ++row) process_guarded(batch.values, row);
    } else {
      process_rows(batch.values, row, end);
    }
  }
}

void ElementwiseOperator::process_one_for_one(Batch& batch, std::size_t& row) {
  Outlet& out = *outputs().front();
  out.follow(batch.stamps);
  try {
    process_rows(batch.values, row, batch.size());
  } catch (...) {
    out.stop_following();
    throw;
  }
  out.stop_following();
}

/// Each output has the place of its input.
void ElementwiseOperator::process_traced(Batch& batch, std::size_t& row, const PlaceFinder& find_input) {
  const PlaceFinder find_output = [&](std::size_t emitted_since) {
    const std::size_t last_row = batch.size() - 1;
    return find_input(emitted_since + (last_row - std::min(row, last_row)));
  };
  outputs().front()->emit_traced(find_output, [&] { process_one_for_one(batch, row); });
}

std::string ElementwiseOperator::place_of(const Values& values, std::size_t row) const {
  if (place_finder() == nullptr || row >= values.size()) return "";
  try {
    return (*place_finder())(values.size() - 1 - row);
  } catch (const std::exception&) {
    // The file may be gone by now, and the first error matters more.
    return "";
  }
}

void ElementwiseOperator::fetch_side_inputs() {
  side_inputs_.clear();
  for (const graph::StepId view : step().side_inputs) side_inputs_.push_back(host().side_input(view, stamp_.window));
}

void ElementwiseOperator::process_guarded(Values& values, std::size_t row) {
  std::optional<std::string> message = attempt(values, row);
  if (message && step().options().retries) {
    Backoff backoff(*step().options().retries);
    while (message) {
      const std::optional<Duration> delay = backoff.next_delay();
      if (!delay) break;
      host().sleep_for(*delay);
      message = attempt(values, row);
    }
    if (message && backoff.failures() > 1) *message += fmt::format(" (after {} attempts)", backoff.failures());
  }
  if (!message) return;

  const std::optional<graph::FailurePolicy>& policy = step().options().failures;
  if (!policy) throw FatalError(*message);
  const std::int64_t count = host().count_failure(step().id);
  if (policy->limit && count > *policy->limit) {
    throw FatalError(
        fmt::format("more than {} elements failed, which is the limit; the last with: {}", *policy->limit, *message));
  }
  emit_failure(values.at(row), host().redact(*message));
}

/// Returns the message if the element's function threw; nothing that it emitted is then passed on.
std::optional<std::string> ElementwiseOperator::attempt(Values& values, std::size_t row) {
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
    return detail::current_exception_message();
  }
  for (Outlet* output : outputs()) output->release();
  return std::nullopt;
}

void ElementwiseOperator::emit_failure(void*, const std::string&) {
  throw std::logic_error("this step has no dead-letter output");
}

void ElementwiseOperator::fail(const Values& values, std::size_t row, std::string cause) const {
  detail::Printer element;
  const bool is_impulse = values.type().same_as(detail::element_type<Bytes>()) && row < values.size() &&
                          static_cast<const Bytes*>(values.at(row))->empty();
  if (values.type().print != nullptr && row < values.size() && !is_impulse && !step().traits().places_its_errors) {
    if (keeps_failed_element()) {
      values.type().print(values.at(row), element);
    } else {
      element.add("(moved into the function; take it by const reference to see it here)");
    }
  }
  if (const std::string place = place_of(values, row); !place.empty()) cause += fmt::format(" (read from {})", place);
  host().abort(step().error(std::move(cause), std::move(element).finish()));
}

}  // namespace millrace::stage
