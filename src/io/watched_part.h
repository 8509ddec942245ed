#pragma once

#include <list>
#include <memory>
#include <string>
#include <utility>

#include "io/watched_text.h"
#include "millrace/io/partitioned_source.h"

namespace millrace::detail {

/// The few files that a watcher keeps open between its stretches of reading them.
class OpenTexts {
 public:
  explicit OpenTexts(std::size_t limit) : limit_(limit) {}

  /// Returns null unless an open text was kept at the file's offset.
  std::unique_ptr<WatchedText> take(const std::string& path, const WatchedFile& file);

  /// If there are too many, the one that was used longest ago is closed.
  void keep(std::unique_ptr<WatchedText> text);

  bool is_full() const { return texts_.size() >= limit_; }
  void clear() { texts_.clear(); }

 private:
  std::size_t limit_;
  std::list<std::unique_ptr<WatchedText>> texts_;  // The most recently used comes first.
};

/// What the parts of one turn of a watcher share.
struct WatchTurn {
  const TextFormat& format;
  const WatchOptions& options;
  WatchCursor& cursor;
  OpenTexts& open_texts;
  Output<std::string>& out;
  bool needs_look = false;  ///< A file turned out to have changed since the last look.
};

/// One watched file, as a part of its source.
class WatchedPart final : public Part {
 public:
  WatchedPart(WatchTurn& turn, const std::string& path, WatchedFile& file, bool is_missing = false)
      : turn_(turn), path_(path), file_(file), is_missing_(is_missing) {}

  std::string name() const override { return path_; }
  PartTime& time() override { return file_.time; }
  bool read(PartReading& reading) override;
  PartStatus status() const override;

  /// Finds the time at which an unread file starts, without emitting anything, so that it is read in its turn and
  /// holds the watermark no earlier than it must. Returns whether there was anything to do.
  bool sample_start();

  /// Says once why the file's last line has not been emitted.
  void warn_of_fragment(bool is_last_turn);

 private:
  bool may_grow() const { return !turn_.options.files_arrive_whole && file_.may_grow(path_); }
  bool may_end_fragment() const;
  bool can_be_read() const;
  bool read_lines(WatchedText& text, PartReading& reading, std::int64_t pause_from);
  bool hand_on(std::string_view fragment);
  bool emit(std::string_view line, WatchedText& text, PartReading& reading);
  Timestamp time_of(std::string_view line) const;
  void note_end();

  WatchTurn& turn_;
  const std::string& path_;
  WatchedFile& file_;
  bool is_missing_;
};

}  // namespace millrace::detail
