#include "engine/schedule/scheduler.h"
#include "support/pipelines.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using engine::StageId;

engine::QueuedBatch batch_of(std::size_t rows, Timestamp watermark = kMinTimestamp) {
  stage::Batch batch(detail::element_type<Number>());
  batch.values.reserve(rows);
  for (std::size_t row = 0; row < rows; ++row) batch.values.emplace<Number>(7);
  batch.stamps.extend(rows, {});
  engine::QueuedBatch queued = engine::QueuedBatch::of(std::move(batch));
  queued.watermark = watermark;
  return queued;
}

engine::JobSpec stream_through_two_queues() {
  Pipeline p;
  p | GenerateSequence::from(0) | Reshuffle() | Reshuffle();
  const auto graph = builder_of(p).finish();
  return {graph, engine::plan_stages(*graph), {.workers = 2}};
}

class ScheduleParts : public testing::Test {
 protected:
  const engine::JobSpec spec_ = stream_through_two_queues();
  const StageId last_ = spec_.plan().order.back();
  const StageId middle_ = spec_.stage(last_).producers.front();
  const StageId source_ = spec_.stage(middle_).producers.front();
  const engine::SteadyTime start_{};
};

TEST_F(ScheduleParts, AWatermarkTakesEffectAfterTheBatchesBeforeIt) {
  engine::JobQueues all(spec_);
  engine::StageQueues& queues = all[last_];
  queues.set_watermark(at(10));
  queues.push(0, batch_of(3));
  queues.set_watermark(at(20));
  queues.push(0, batch_of(1));
  queues.set_watermark(at(30));
  for (const Number expected : {10, 20}) {
    EXPECT_EQ(queues.watermark(0), at(expected));
    EXPECT_EQ(queues.hold(), at(expected));
    EXPECT_TRUE(queues.take(0));
  }
  EXPECT_EQ(queues.watermark(0), at(30));
  EXPECT_EQ(queues.hold(), kMaxTimestamp);
  EXPECT_EQ(all.totals().bytes_in_memory, 0);
}

TEST_F(ScheduleParts, WorkThatIsHandedBackHoldsItsWatermarkAndGoesOnlyToATaskThatDoes) {
  engine::JobQueues all(spec_);
  engine::StageQueues& queues = all[last_];
  queues.push_back_held(0, batch_of(1, at(9)));
  queues.push_back_held(0, batch_of(1, at(5)));
  EXPECT_EQ(queues.hold(), at(5));
  EXPECT_FALSE(queues.take(0, at(6)));
  EXPECT_TRUE(queues.take(0, at(5)));
}

TEST_F(ScheduleParts, TheStageFurthestDownstreamComesFirstUnlessAnotherHasWaitedLong) {
  engine::ReadySet ready(spec_.plan(), nullptr);
  for (const StageId id : {source_, middle_, last_}) ready.update(id, {.has_foreground = true}, start_);
  EXPECT_EQ(ready.foreground(start_ + 1ms), last_);
  ready.note_served(last_, start_ + 20ms);
  ready.note_served(middle_, start_ + 20ms);
  EXPECT_EQ(ready.foreground(start_ + 30ms), source_);
  ready.note_served(source_, start_ + 30ms);
  ready.update(last_, {.deadline = start_ + 40ms}, start_ + 30ms);
  EXPECT_EQ(ready.foreground(start_ + 31ms), middle_);
  EXPECT_EQ(ready.take_expired(start_ + 39ms), std::nullopt);
  EXPECT_EQ(ready.take_expired(start_ + 40ms), last_);
}

TEST_F(ScheduleParts, AFullQueueHoldsBackOnlyItsProducerUnlessItCannotDrain) {
  const engine::StageOrder order(spec_.plan().order);
  engine::StageSet changed(order);
  engine::BackPressure pressure(spec_.plan());
  pressure.update(last_, true, false, changed);
  EXPECT_EQ(pressure.flow(middle_), engine::Flow::kThrottled);
  EXPECT_EQ(pressure.flow(source_), engine::Flow::kFree);
  EXPECT_TRUE(changed.contains(middle_));
  pressure.update(middle_, true, false, changed);
  pressure.update(last_, true, true, changed);
  EXPECT_EQ(pressure.flow(source_), engine::Flow::kStalled);
}

TEST(WorkerParking, WakesOneWorkerAtATimeAndSparesTheOneWithTheDeadline) {
  std::vector<engine::WakeSignal> signals(3);
  engine::WorkerParking parking(signals);
  const engine::SteadyTime deadline(1s);
  EXPECT_EQ(parking.park(0, engine::kNever), engine::kNever);
  EXPECT_EQ(parking.park(1, engine::kNever), engine::kNever);
  EXPECT_EQ(parking.park(2, deadline), deadline);
  {
    engine::Wakeups wakeups;
    parking.wake_one(wakeups);
    parking.wake_one(wakeups);
    EXPECT_FALSE(signals[1].take());
  }
  EXPECT_FALSE(signals[0].take());
  EXPECT_TRUE(signals[1].take());
  EXPECT_FALSE(signals[2].take());
  parking.arrive(1);
  EXPECT_EQ(parking.park(1, deadline), engine::kNever);
}

}  // namespace
}  // namespace millrace::test
