#include "millrace/transforms/window.h"

#include <fmt/format.h>

namespace millrace {
namespace {

class FixedWindowFn final : public graph::WindowFn {
 public:
  explicit FixedWindowFn(const FixedWindows& windows) : size_(windows.size()), offset_(windows.offset()) {}

  Window assign(Timestamp time) const override {
    Duration into = (time.time_since_epoch() - offset_) % size_;
    if (into < Duration(0)) into += size_;
    return {time - into, time - into + size_};
  }

  std::string describe() const override {
    return fmt::format("fixed windows of {} ms, offset by {} ms", size_.count(), offset_.count());
  }

 private:
  Duration size_;
  Duration offset_;
};

}  // namespace

graph::Windowing WindowInto::checked_windowing(const graph::Builder& builder) const {
  if (!fixed_) return {};
  if (fixed_->size() <= Duration(0) || fixed_->size() > kMaxTimestamp.time_since_epoch()) {
    builder.refuse("a window's size must be positive, and within the range of timestamps");
  }
  if (fixed_->offset() < Duration(0) || fixed_->offset() >= fixed_->size()) {
    builder.refuse("a window's offset must be at least zero, and less than its size");
  }
  return {std::make_shared<FixedWindowFn>(*fixed_)};
}

}  // namespace millrace
