#pragma once

#include <string>
#include <vector>

#include "millrace/base/time.h"
#include "millrace/coders/byte_stream.h"
#include "millrace/coders/coder_tree.h"

// Beam's encodings of windows, panes and timers. `windows` is the global or the interval window coder.
namespace millrace {

/// Appends a window in Beam's encoding.
void encode_window(const CoderTree& windows, const Window& window, Encoder& out);

/// Reads what `encode_window` wrote.
Window decode_window(const CoderTree& windows, Decoder& in);

/// Appends a pane in Beam's encoding.
void encode_pane(const Pane& pane, Encoder& out);

/// Reads what `encode_pane` wrote.
Pane decode_pane(Decoder& in);

/// What precedes the element in a `windowed_value`.
struct WindowedHeader {
  Timestamp time = kMinTimestamp;
  std::vector<Window> windows{};
  Pane pane{};

  friend bool operator==(const WindowedHeader&, const WindowedHeader&) = default;
};

/// Appends the header in Beam's encoding.
void encode_windowed_header(const CoderTree& windows, const WindowedHeader& header, Encoder& out);

/// Reads what `encode_windowed_header` wrote.
WindowedHeader decode_windowed_header(const CoderTree& windows, Decoder& in);

/// What follows the key in a `timer`. One that is being cleared has no times and no pane.
struct TimerBody {
  std::string tag{};
  std::vector<Window> windows{};
  bool clear = false;
  Timestamp fire_time = kMinTimestamp;
  Timestamp hold_time = kMinTimestamp;
  Pane pane{};

  friend bool operator==(const TimerBody&, const TimerBody&) = default;
};

/// Appends the timer in Beam's encoding.
void encode_timer_body(const CoderTree& windows, const TimerBody& timer, Encoder& out);

/// Reads what `encode_timer_body` wrote.
TimerBody decode_timer_body(const CoderTree& windows, Decoder& in);

}  // namespace millrace
