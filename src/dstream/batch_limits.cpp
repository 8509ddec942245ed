#include "millrace/dstream/batch_limits.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "millrace/base/log.h"
#include "millrace/stage/source_throttle.h"
#include "options/resources.h"

namespace millrace::detail {
namespace {

/// Adds the nearest splittable steps from which the collection's elements come. What a grouping emits is no longer
/// what was read, so the search ends at one.
void find_readers(const graph::Graph& graph, graph::CollectionId collection, std::set<graph::StepId>& visited,
                  std::set<graph::StepId>& readers) {
  const graph::Step& step = graph.steps[graph.collections[collection].producer];
  if (!visited.insert(step.id).second || step.is<graph::GroupByKey>()) return;
  if (step.is_splittable()) {
    readers.insert(step.id);
    return;
  }
  for (const graph::CollectionId input : step.inputs) find_readers(graph, input, visited, readers);
}

std::set<graph::StepId> readers_of(const graph::Graph& graph, graph::CollectionId collection) {
  std::set<graph::StepId> visited;
  std::set<graph::StepId> readers;
  find_readers(graph, collection, visited, readers);
  return readers;
}

}  // namespace

BatchGauge::BatchGauge(BatchClock clock, Duration slide, std::size_t most_bytes, std::string warning)
    : clock_(std::move(clock)), slide_(slide), most_bytes_(most_bytes), warning_(std::move(warning)) {}

BatchGauge::Size& BatchGauge::size_of(Timestamp batch_end) {
  batches_.erase(batches_.begin(), batches_.upper_bound(clock_.now()));
  return batches_[batch_end];
}

void BatchGauge::add(Timestamp batch_end, Size part) {
  const Lock lock(mutex_);
  Size& size = size_of(batch_end);
  size.rows += part.rows;
  size.bytes += part.bytes;
}

void BatchGauge::raise_to(Timestamp batch_end, Size vector) {
  const Lock lock(mutex_);
  Size& size = size_of(batch_end);
  if (vector.bytes > size.bytes) size = vector;
}

std::size_t BatchGauge::rows_for_turn() {
  // A turn takes only part of the room, since others run beside it and its rows are measured later.
  constexpr std::size_t kPartsOfRoom = 16;
  constexpr std::size_t kFewestRows = 16;
  constexpr std::size_t kGuessedRowBytes = 512;
  const Lock lock(mutex_);
  const Size size = size_of(batch_end(clock_.now(), slide_));
  if (size.bytes >= most_bytes_) {
    if (!warning_.empty()) log(LogLevel::kWarning, std::exchange(warning_, {}));
    return 0;
  }
  const std::size_t row_bytes = size.rows == 0 ? kGuessedRowBytes : 1 + (size.bytes / size.rows);
  return std::max((most_bytes_ - size.bytes) / row_bytes / kPartsOfRoom, kFewestRows);
}

RateLimiter::Permit RateLimiter::take(std::size_t most, double per_second) {
  // A record may pass this long before or after its slot, so that a source need not run at every moment.
  constexpr Duration kLeeway{100};
  constexpr Duration kShortestWait{10};
  const auto slots_in = [per_second](Duration time) { return static_cast<double>(time.count()) * per_second / 1000; };

  const Lock lock(mutex_);
  const Timestamp now = clock_.now();
  const Timestamp end = batch_end(now, clock_.interval());
  const Timestamp start = end - clock_.interval();
  slots_used_ = std::max({slots_used_ - slots_in(start - base_), slots_in(now - kLeeway - start), 0.0});
  base_ = start;

  // The margin keeps a rounding error from adding a slot.
  const double free = std::ceil(slots_in(std::min(now + kLeeway, end) - start) - slots_used_ - 1e-6);
  if (free < 1) {
    const double until_slot =
        ((slots_used_ * 1000) / per_second) - static_cast<double>((now + kLeeway - start).count());
    const Duration wait(static_cast<std::int64_t>(std::clamp(until_slot, 0.0, 1000.0)));
    return {0, now, std::min(std::max(wait, kShortestWait), end - now)};
  }
  const std::size_t rows = free < static_cast<double>(most) ? static_cast<std::size_t>(free) : most;
  slots_used_ += static_cast<double>(rows);
  return {rows, now};
}

void RateLimiter::settle(std::size_t taken, std::size_t used) {
  const Lock lock(mutex_);
  slots_used_ += static_cast<double>(used) - static_cast<double>(taken);
}

/// All the steps that read one stream's source share one of these.
class BatchLimits::Throttle final : public stage::SourceThrottle {
 public:
  explicit Throttle(std::shared_ptr<BatchLimits> limits) : limits_(std::move(limits)), limiter_(limits_->clock_) {}

  Grant begin_turn(bool is_last_turn) override {
    if (is_last_turn) limits_->is_ending_ = true;
    if (limits_->is_ending_ || limits_->clock_.is_closed()) return {};

    Grant grant;
    for (const auto& gauge : limits_->gauges_) grant.rows = std::min(grant.rows, gauge->rows_for_turn());
    if (grant.rows == 0) {
      // Even then it has a turn in each batch, since its watermark is what lets the batches run.
      const Timestamp now = limits_->clock_.now();
      grant = {1, batch_end(now, limits_->clock_.interval()) - now};
    }
    if (limits_->max_rate_ <= 0) return grant;
    const RateLimiter::Permit permit = limiter_.take(grant.rows, limits_->max_rate_);
    return {permit.rows, std::max(grant.pause, permit.wait)};
  }

  void end_turn(const Grant& grant, std::size_t emitted) override {
    if (limits_->max_rate_ > 0) limiter_.settle(grant.rows, emitted);
  }

 private:
  std::shared_ptr<BatchLimits> limits_;
  RateLimiter limiter_;
};

BatchLimits::BatchLimits(BatchClock clock, const PipelineOptions& options)
    : clock_(std::move(clock)),
      memory_limit_(memory_limit_of(options)),
      is_embedded_(options.runner_kind() == RunnerKind::kEmbedded) {}

std::size_t BatchLimits::part_bytes() const {
  // Other runners hold a key's values in memory, so parts would gain nothing there.
  if (!is_embedded_) return SIZE_MAX;
  return std::clamp<std::size_t>(memory_limit_ / 256, KiB(16).bytes, MiB(8).bytes);
}

std::shared_ptr<BatchGauge> BatchLimits::add_gauge(const graph::Builder& builder, Duration slide,
                                                   std::string_view holder, std::string_view advice) {
  // Other runners may read a source in one process and measure its elements in another.
  if (!is_embedded_) return nullptr;
  // It is well below `resident_bytes`, since turns that have begun add to a batch that is full.
  const std::size_t most_bytes = std::max<std::size_t>(memory_limit_ / 6, KiB(128).bytes);
  const PipelineError warning(
      {.step = builder.application().name,
       .source_line = to_string(builder.application().line),
       .cause = fmt::format("{} in memory, so reading pauses whenever that reaches a sixth of --memory_limit. To read "
                            "faster, raise the limit, shorten the batches or {}",
                            holder, advice)});
  return gauges_.emplace_back(std::make_shared<BatchGauge>(clock_, slide, most_bytes, warning.what()));
}

void BatchLimits::throttle_sources(graph::Builder& builder, graph::CollectionId ticks) {
  if (max_rate_ <= 0 && gauges_.empty()) return;
  const std::set<graph::StepId> tickers = readers_of(builder.graph(), ticks);
  for (const graph::CollectionId source : sources_) {
    const auto throttle = std::make_shared<Throttle>(shared_from_this());
    for (const graph::StepId reader : readers_of(builder.graph(), source)) {
      if (!tickers.contains(reader)) builder.throttle(reader, throttle);
    }
  }
}

Timestamp BatchLimits::admit(RateLimiter& limiter, const AbortHandlers& waiting) const {
  while (max_rate_ > 0 && !is_ending_ && !clock_.is_closed()) {
    const RateLimiter::Permit permit = limiter.take(1, max_rate_);
    if (permit.rows != 0) return permit.now;
    waiting.sleep_for(permit.wait);
  }
  return clock_.now();
}

}  // namespace millrace::detail
