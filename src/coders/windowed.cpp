#include "millrace/coders/windowed.h"

#include "millrace/coders/encode.h"

namespace millrace {
namespace {

constexpr unsigned kFirstBit = 0x01;
constexpr unsigned kLastBit = 0x02;
constexpr unsigned kTimingShift = 2;
constexpr unsigned kIndexCountShift = 4;

bool is_global(const CoderTree& windows) { return windows.kind == CoderTree::Kind::kGlobalWindow; }

std::int64_t implied_on_time_index(const Pane& pane) { return pane.timing == Pane::Timing::kEarly ? -1 : pane.index; }

void encode_windows(const CoderTree& coder, const std::vector<Window>& windows, Encoder& out) {
  out.put_count(windows.size());
  for (const Window& window : windows) encode_window(coder, window, out);
}

std::vector<Window> decode_windows(const CoderTree& coder, Decoder& in) {
  std::vector<Window> windows;
  in.get_each([&] { windows.push_back(decode_window(coder, in)); });
  return windows;
}

}  // namespace

void encode_window(const CoderTree& windows, const Window& window, Encoder& out) {
  if (is_global(windows)) return;
  encode(window.end, out);
  encode(window.end - window.start, out);
}

Window decode_window(const CoderTree& windows, Decoder& in) {
  if (is_global(windows)) return {};
  const auto end = decode<Timestamp>(in);
  Duration::rep start = 0;
  if (__builtin_sub_overflow(end.time_since_epoch().count(), decode<Duration::rep>(in), &start)) {
    Decoder::fail("a window starts before the beginning of time");
  }
  return {.start = Timestamp(Duration(start)), .end = end};
}

void encode_pane(const Pane& pane, Encoder& out) {
  unsigned indices = 2;
  if (pane.on_time_index == implied_on_time_index(pane)) indices = 1;
  if ((pane.index == 0 && pane.on_time_index == 0) || pane.timing == Pane::Timing::kUnknown) indices = 0;
  out.put_byte(static_cast<std::uint8_t>((pane.is_first ? kFirstBit : 0) | (pane.is_last ? kLastBit : 0) |
                                         (static_cast<unsigned>(pane.timing) << kTimingShift) |
                                         (indices << kIndexCountShift)));
  if (indices >= 1) encode(pane.index, out);
  if (indices == 2) encode(pane.on_time_index, out);
}

Pane decode_pane(Decoder& in) {
  const unsigned byte = in.get_byte();
  const unsigned indices = byte >> kIndexCountShift;
  if (indices > 2) Decoder::fail("a pane has an unknown layout");
  Pane pane{.is_first = (byte & kFirstBit) != 0,
            .is_last = (byte & kLastBit) != 0,
            .timing = static_cast<Pane::Timing>((byte >> kTimingShift) & 3U)};
  if (indices >= 1) pane.index = decode<std::int64_t>(in);
  pane.on_time_index = indices == 2 ? decode<std::int64_t>(in) : implied_on_time_index(pane);
  return pane;
}

void encode_windowed_header(const CoderTree& windows, const WindowedHeader& header, Encoder& out) {
  encode(header.time, out);
  encode_windows(windows, header.windows, out);
  encode_pane(header.pane, out);
}

WindowedHeader decode_windowed_header(const CoderTree& windows, Decoder& in) {
  return {.time = decode<Timestamp>(in), .windows = decode_windows(windows, in), .pane = decode_pane(in)};
}

void encode_timer_body(const CoderTree& windows, const TimerBody& timer, Encoder& out) {
  encode(timer.tag, out);
  encode_windows(windows, timer.windows, out);
  encode(timer.clear, out);
  if (timer.clear) return;
  encode(timer.fire_time, out);
  encode(timer.hold_time, out);
  encode_pane(timer.pane, out);
}

TimerBody decode_timer_body(const CoderTree& windows, Decoder& in) {
  TimerBody timer{.tag = decode<std::string>(in), .windows = decode_windows(windows, in), .clear = in.get_flag()};
  if (timer.clear) return timer;
  timer.fire_time = decode<Timestamp>(in);
  timer.hold_time = decode<Timestamp>(in);
  timer.pane = decode_pane(in);
  return timer;
}

}  // namespace millrace
