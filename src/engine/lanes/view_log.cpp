#include "engine/lanes/view_log.h"

#include <algorithm>
#include <utility>

#include "millrace/base/byte_size.h"
#include "state/batch_codec.h"

namespace millrace::engine {

void ViewLog::Segment::store(SpillWriter& file) {
  file.append(bytes);
  stored = file.finish();
  std::string().swap(bytes);
}

ViewLog::ViewLog(const std::shared_ptr<state::ViewMemory>& memory, graph::StepId step)
    : segment_bytes_(std::min<std::size_t>(memory->buffer_bytes() / 2, MiB(8).bytes)), charge_(memory, step) {}

void ViewLog::add(const stage::Batch& batch, std::size_t first, std::size_t end, const Window& window,
                  SpillWriter& file) {
  Encoder rows;
  state::encode_rows(batch, first, end, rows);
  tail_.bytes += rows.bytes();
  tail_.last_window = std::max(tail_.last_window, window.max_timestamp());
  tail_weight_ += rows.size() + ((end - first) * batch.values.type().size);
  frozen_tail_.reset();
  charge_.set(tail_.bytes.size());
  if (tail_weight_ >= segment_bytes_) flush(file);
}

void ViewLog::flush(SpillWriter& file) {
  if (tail_.bytes.empty()) return;
  end_segment();
  segments_.back()->store(file);
}

void ViewLog::end_segment() {
  segments_.push_back(std::make_shared<Segment>(std::move(tail_)));
  tail_ = {};
  tail_weight_ = 0;
  frozen_tail_.reset();
  charge_.set(0);
}

void ViewLog::forget_before(Timestamp time) {
  if (!tail_.bytes.empty() && tail_.last_window < time) end_segment();
  std::erase_if(segments_, [time](const std::shared_ptr<Segment>& segment) { return segment->last_window < time; });
}

void ViewLog::freeze(std::vector<std::shared_ptr<Segment>>& into) {
  // A shorter tail is written again by each checkpoint, or a view that grows slowly would have a blob for each of them.
  constexpr std::size_t kShortestSegment = std::size_t{256} << 10U;
  if (tail_.bytes.size() >= kShortestSegment) end_segment();
  into.insert(into.end(), segments_.begin(), segments_.end());
  if (tail_.bytes.empty()) return;
  if (!frozen_tail_) frozen_tail_ = std::make_shared<Segment>(tail_);
  into.push_back(frozen_tail_);
}

}  // namespace millrace::engine
