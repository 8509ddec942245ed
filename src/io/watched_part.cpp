#include "io/watched_part.h"

#include <fmt/format.h>

#include <algorithm>

#include "millrace/base/clock.h"
#include "millrace/base/log.h"

namespace millrace::detail {

std::unique_ptr<WatchedText> OpenTexts::take(const std::string& path, const WatchedFile& file) {
  const auto kept = std::ranges::find_if(texts_, [&](const auto& text) { return text->is_at(path, file); });
  if (kept == texts_.end()) return nullptr;
  std::unique_ptr<WatchedText> text = std::move(*kept);
  texts_.erase(kept);
  return text;
}

void OpenTexts::keep(std::unique_ptr<WatchedText> text) {
  if (is_full()) texts_.pop_back();
  texts_.push_front(std::move(text));
}

PartStatus WatchedPart::status() const {
  using Progress = PartStatus::Progress;
  PartStatus status{.progress = Progress::kCaughtUp, .reached = file_.offset == 0 ? file_.starts_at : kMinTimestamp};
  if (is_missing_) {
    status.progress = may_grow() ? Progress::kUnknown : Progress::kEnded;
  } else if (file_.has_unread_text() || (file_.has_fragment && !may_grow() && !file_.is_cut_short)) {
    status.progress = Progress::kBehind;
  } else if (!may_grow() && !file_.is_cut_short) {
    status.progress = Progress::kEnded;
  }
  const std::int64_t stored_bytes_read = file_.is_compressed(path_) ? file_.size_read : file_.offset;
  status.bytes_behind = std::max<std::int64_t>(file_.size - stored_bytes_read, 0);
  return status;
}

bool WatchedPart::may_end_fragment() const {
  const std::optional<Duration>& idle_after = turn_.options.idle_after;
  if (idle_after && file_.time.quiet_for >= *idle_after) return true;
  // A file that is said to arrive whole may still be copied in, so it must at least have stood still.
  return !may_grow() && (file_.is_settled || !file_.can_grow);
}

bool WatchedPart::can_be_read() const {
  if (is_missing_ || file_.awaits_copy) return false;
  if (!file_.has_unread_text()) return file_.has_fragment && !file_.is_cut_short && may_end_fragment();
  // A compressed file is read from its start each time that it has grown, so that waits until it stands still.
  return file_.is_settled || !file_.can_grow || !file_.is_compressed(path_);
}

bool WatchedPart::read(PartReading& reading) {
  if (!can_be_read()) return false;
  std::unique_ptr<WatchedText> text = turn_.open_texts.take(path_, file_);
  // Opening a file in place of another must be worth its cost, which for a compressed one is to inflate all that was
  // read of it. So the work stays in proportion to the input, however many files overlap in time.
  constexpr std::int64_t kLeastStretchBytes = std::int64_t{256} << 10U;
  std::int64_t pause_from = 0;
  if (!text && turn_.open_texts.is_full()) {
    pause_from = file_.offset + std::max(kLeastStretchBytes, file_.is_compressed(path_) ? file_.offset : 0);
  }

  bool has_more = false;
  const std::int64_t start = file_.offset;
  try {
    if (!text) text = std::make_unique<WatchedText>(path_, file_, turn_.format);
    file_.has_compressed_data = text->is_compressed();
    has_more = read_lines(*text, reading, pause_from);
    if (!has_more) note_end();
  } catch (const FileChanged&) {
    // The look must check its text, even if its size and version seem to be the same.
    file_.version.clear();
    file_.size_read = -1;
    turn_.needs_look = true;
  } catch (const TruncatedFile&) {
    file_.has_compressed_data = true;
    file_.size_read = file_.size;
    file_.has_fragment = true;
    file_.is_cut_short = true;
  }
  if (file_.offset != start) text->sign(file_);
  if (has_more) turn_.open_texts.keep(std::move(text));
  return has_more;
}

bool WatchedPart::read_lines(WatchedText& text, PartReading& reading, std::int64_t pause_from) {
  const bool ends_fragment = may_end_fragment();
  // What was appended since the look waits for the next, so that a busy file starves no other.
  const std::int64_t end = file_.is_compressed(path_) ? INT64_MAX : file_.size;
  file_.has_fragment = false;
  file_.is_cut_short = false;
  while (file_.offset < end) {
    const std::optional<std::string_view> line = text.next();
    if (!line) break;
    if (!text.line_was_ended() && hand_on(*line)) {
      text.consume(file_);
      break;
    }
    if (!text.line_was_ended() && !ends_fragment) {
      file_.has_fragment = true;
      break;
    }
    const bool goes_on = emit(*line, text, reading);
    text.consume(file_);
    if (!goes_on && (reading.must_yield() || file_.offset >= pause_from)) return file_.offset < end;
  }
  return false;
}

/// Hands the end of a copy to the file that its writer went on in, if there is one.
bool WatchedPart::hand_on(std::string_view fragment) {
  if (file_.continued_in == 0) return false;
  for (auto& [path, successor] : turn_.cursor.files) {
    if (successor.id != file_.continued_in || successor.offset != 0) continue;
    successor.carried = std::exchange(file_.carried, "") + std::string(fragment);
    return true;
  }
  return false;
}

bool WatchedPart::emit(std::string_view line, WatchedText& text, PartReading& reading) {
  std::string joined;
  if (file_.offset == 0 && file_.continues_copy) {
    // A writer that does not append leaves a hole where the truncated text was.
    line.remove_prefix(std::min(line.find_first_not_of('\0'), line.size()));
    joined = std::exchange(file_.carried, "").append(line);
    line = joined;
  }
  line = text.decode(line, file_.offset);
  if (!turn_.options.time_of) {
    turn_.out.emit(line);
    return reading.go_on();
  }
  const Timestamp time = time_of(line);
  turn_.out.emit_at(time, line);
  return reading.go_on_after(time);
}

Timestamp WatchedPart::time_of(std::string_view line) const {
  try {
    return turn_.options.time_of(line);
  } catch (const std::exception& error) {
    throw std::runtime_error(
        fmt::format("{}, in this line of {}: {}", error.what(), path_, printed(std::string(line))));
  }
}

void WatchedPart::note_end() {
  file_.size_read = file_.size;
  if (file_.has_fragment) return;
  if (!may_grow()) turn_.cursor.last_lines.observe(file_.time.last, kMaxTimestamp, turn_.options.max_out_of_order);
  // The next look lets the file that goes on from here be read.
  if (file_.continued_in != 0) turn_.needs_look = true;
  // An empty copy passes on what it was handed.
  if (!file_.carried.empty()) hand_on("");
}

bool WatchedPart::sample_start() {
  constexpr int kSampledLines = 8;
  if (file_.is_sampled || file_.offset != 0 || file_.continues_copy || !file_.has_unread_text() || !can_be_read())
    return false;
  file_.is_sampled = true;
  try {
    WatchedText text(path_, file_, turn_.format);
    PartTime start;
    const Timestamp clock = wall_time();
    for (int lines = 0; lines < kSampledLines && start.confirmed == kMinTimestamp; ++lines) {
      const std::int64_t offset = text.position();
      const std::optional<std::string_view> line = text.next();
      if (!line || !text.line_was_ended()) break;
      start.observe(time_of(text.decode(*line, offset)), clock, turn_.options.max_out_of_order);
    }
    file_.starts_at = start.confirmed;
  } catch (const FileChanged&) {
    turn_.needs_look = true;
  } catch (const TruncatedFile&) {
    file_.starts_at = kMinTimestamp;
  }
  return true;
}

void WatchedPart::warn_of_fragment(bool is_last_turn) {
  constexpr std::chrono::seconds kLongWait{30};
  if (!file_.has_fragment || file_.has_warned || (!is_last_turn && file_.time.quiet_for < kLongWait)) return;
  if (file_.is_cut_short) {
    log(LogLevel::kWarning, fmt::format("the compressed data of {} ends too soon; waiting for the rest of it", path_));
  } else if (may_grow() && !turn_.options.idle_after) {
    log(LogLevel::kWarning,
        fmt::format("the last line of {} has no ending, and waits for one since the file may grow. If files are "
                    "complete when they appear, set files_arrive_whole",
                    path_));
  }
  file_.has_warned = true;
}

}  // namespace millrace::detail
