#include "engine/schedule/queue.h"

#include "support/pipelines.h"

namespace millrace::test {
namespace {

engine::QueuedBatch parcel_of(std::size_t rows) {
  stage::Batch batch(detail::element_type<Number>());
  batch.values.reserve(rows);
  for (std::size_t row = 0; row < rows; ++row) batch.values.emplace<Number>(7);
  batch.stamps.extend(rows, {});
  return engine::QueuedBatch::of(std::move(batch));
}

TEST(Queue, AppliesAWatermarkAfterTheDataBeforeItAndTakesTheSlowestPort) {
  engine::QueueTotals totals;
  engine::Queue queue(2, totals);
  queue.push(engine::WatermarkMessage{0, at(50)});
  queue.push(parcel_of(3));
  queue.push(engine::WatermarkMessage{1, at(20)});
  for (const std::size_t rows : {2U, 1U}) {
    queue.apply_control_messages();
    EXPECT_EQ(queue.watermark(), kMinTimestamp);
    EXPECT_EQ(queue.take(2).rows, rows);
  }
  queue.apply_control_messages();
  EXPECT_EQ(queue.watermark(), at(20));
  EXPECT_EQ(totals.bytes, 0);
}

TEST(Queue, HoldsItsWatermarkForWorkThatWasHandedBack) {
  engine::QueueTotals totals;
  engine::Queue queue(0, totals);
  engine::QueuedBatch residual = parcel_of(1);
  residual.hold = at(5);
  queue.push_front(std::move(residual));
  EXPECT_EQ(queue.watermark(), at(5));
  queue.take(1);
  EXPECT_EQ(queue.watermark(), kMaxTimestamp);
}

}  // namespace
}  // namespace millrace::test
