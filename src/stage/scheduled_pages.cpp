#include "stage/scheduled_pages.h"

#include <tuple>
#include <utility>

namespace millrace::stage {
namespace {

using ItemTime = ScheduledPages::Time;

constexpr std::array kItemTimes{ItemTime::kEvent, ItemTime::kProcessing, ItemTime::kHold};
constexpr char kNamePrefix = 3;
constexpr std::size_t kTimeBytes = 8;

/// `kNoTime` if the item is not listed by that time.
Timestamp time_of(const Schedule& schedule, ItemTime time) {
  if (time == ItemTime::kEvent) return schedule.event_time;
  if (time == ItemTime::kProcessing) return schedule.processing_time;
  return schedule.hold < std::min(schedule.event_time, kMaxTimestamp) ? schedule.hold : kNoTime;
}

std::string key_by_name(std::string_view name) { return std::string(1, kNamePrefix).append(name); }

/// Timestamps are encoded so that their bytes sort as they do.
std::string key_by_time(const ScheduledPages::Item& item, ItemTime time) {
  Encoder key;
  key.put_byte(static_cast<std::uint8_t>(time));
  millrace::encode(time_of(item.schedule, time), key);
  key.put_raw(item.name);
  return std::string(key.bytes());
}

ScheduledPages::Item decode_item(std::string_view name, std::string_view value) {
  Decoder in(value);
  return {std::string(name), decode<Schedule>(in), std::string(in.get_raw(in.remaining()))};
}

}  // namespace

ScheduledPages::ScheduledPages(KeyEntry& entry, Decoder& in)
    : map_(entry, KeyOrder::bytewise(), in), size_(in.get_varint()), firsts_(decode<decltype(firsts_)>(in)) {}

void ScheduledPages::encode(Encoder& out) const {
  map_.encode(out);
  out.put_varint(size_);
  millrace::encode(firsts_, out);
}

const ScheduledPages::Item* ScheduledPages::first(Time time) const {
  const std::optional<Item>& item = firsts_[static_cast<std::size_t>(time)];
  return item ? &*item : nullptr;
}

Schedule ScheduledPages::schedule() const {
  Schedule all;
  for (const std::optional<Item>& item : firsts_) {
    if (item) all.include(item->schedule);
  }
  return all;
}

const ScheduledPages::Item* ScheduledPages::first_due(Timestamp watermark, Timestamp now) const {
  for (const Time time : {Time::kEvent, Time::kProcessing}) {
    if (const Item* item = first(time); item != nullptr && item->schedule.is_due(watermark, now)) return item;
  }
  return nullptr;
}

std::optional<std::string> ScheduledPages::next_name(std::string_view from) {
  const SortedPages::Cursor next(map_, KeyBound::before(key_by_name(from)), Direction::kForward);
  if (next.done()) return std::nullopt;
  return std::string(next.key().substr(1));
}

void ScheduledPages::put(const Item& item) {
  Encoder value;
  millrace::encode(item.schedule, value);
  for (const Time time : kItemTimes) {
    const Timestamp when = time_of(item.schedule, time);
    if (when == kNoTime) continue;
    map_.put(key_by_time(item, time), value.bytes());
    std::optional<Item>& earliest = first_of(time);
    if (!earliest || std::tuple(when, std::string_view(item.name)) <
                         std::tuple(time_of(earliest->schedule, time), std::string_view(earliest->name)))
      earliest = Item{item.name, item.schedule};
  }
  value.put_raw(item.contents);
  map_.put(key_by_name(item.name), value.bytes());
  ++size_;
}

std::optional<ScheduledPages::Item> ScheduledPages::take(std::string_view name) {
  const std::string key = key_by_name(name);
  std::string found;
  if (!map_.find(key, found)) return std::nullopt;
  Item item = decode_item(name, std::string_view(found).substr(key.size()));
  map_.erase(key);
  for (const Time time : kItemTimes) {
    if (time_of(item.schedule, time) == kNoTime) continue;
    map_.erase(key_by_time(item, time));
    if (const Item* earliest = first(time); earliest != nullptr && earliest->name == item.name) find_first(time);
  }
  if (--size_ == 0) map_.clear();
  return item;
}

void ScheduledPages::find_first(Time time) {
  const std::string prefix(1, static_cast<char>(time));
  const SortedPages::Cursor next(map_, KeyBound::before(prefix), Direction::kForward);
  if (next.done() || !next.key().starts_with(prefix)) {
    first_of(time).reset();
  } else {
    first_of(time) = decode_item(next.key().substr(prefix.size() + kTimeBytes), next.value());
  }
}

void ScheduledPages::for_each(const std::function<void(const Item&)>& visit) const {
  map_.for_each([&visit](std::string_view key, std::string_view value) {
    if (key.front() == kNamePrefix) visit(decode_item(key.substr(1), value));
  });
}

std::string name_of_window(const Window& window) {
  Encoder name;
  encode(window.end, name);
  encode(window.start, name);
  name.put_raw(window.extra_bytes());
  return std::string(name.bytes());
}

Window window_named(std::string_view name) {
  Decoder in(name);
  Window window;
  window.end = decode<Timestamp>(in);
  window.start = decode<Timestamp>(in);
  if (in.remaining() != 0) window.extra = std::make_shared<const std::string>(in.get_raw(in.remaining()));
  return window;
}

std::unique_ptr<ScheduledPages> decode_paged_windows(KeyEntry& entry, Decoder& in) {
  if (Decoder(in).get_byte() != kPagedWindowsMark) return nullptr;
  in.get_byte();
  return std::make_unique<ScheduledPages>(entry, in);
}

void encode_paged_windows(const ScheduledPages* windows, Encoder& out) {
  if (windows == nullptr) return;
  out.put_byte(kPagedWindowsMark);
  windows->encode(out);
}

}  // namespace millrace::stage
