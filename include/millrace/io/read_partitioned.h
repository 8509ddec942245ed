#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "millrace/base/hash.h"
#include "millrace/io/partitioned_source.h"
#include "millrace/transforms/sources.h"

namespace millrace {

/// The settings of `ReadPartitioned`.
struct PartitionedOptions {
  Duration max_out_of_order{};           ///< How far a record may be behind the latest of its own part.
  std::optional<Duration> idle_after{};  ///< By default a quiet part holds the watermark.

  /// The time between listings of the parts, and between reads of a part that had nothing.
  Duration poll_interval{1'000};
  std::size_t readers = 16;  ///< The most workers that can read. It is fixed when a job first starts.
};

/// Where a connector of `ReadPartitioned` puts one part's records.
template <class T>
class PartOutput {
 public:
  PartOutput(Output<T>& out, PartReading& reading) : out_(out), reading_(reading) {}

  /// Returns false once the connector must return. Its position must be past this record by then.
  template <class Value = T>
  [[nodiscard]] bool emit_at(Timestamp time, Value&& record) {
    out_.emit_at(time, std::forward<Value>(record));
    return reading_.go_on_after(time);
  }

 private:
  Output<T>& out_;
  PartReading& reading_;
};

namespace detail {

template <class Connector>
class ReadParts {
 public:
  using Record = typename Connector::Record;

  struct PartCursor {
    typename Connector::Position position{};
    PartTime time{};
    bool has_ended = false;
  };

  struct Cursor {
    std::uint64_t reader = 0;
    std::uint64_t readers = 1;
    std::map<std::string, PartCursor> parts{};
    std::string last_read{};
  };

  static constexpr bool kPlacesItsErrors = true;

  ReadParts(Connector connector, std::shared_ptr<PartitionedSource> source, std::shared_ptr<const std::size_t> readers)
      : connector_(std::move(connector)), source_(std::move(source)), readers_(std::move(readers)) {}

  static Cursor initial_restriction(const Bytes&) { return {}; }

  std::vector<Cursor> split_restriction(const Bytes&, const Cursor&) const {
    std::vector<Cursor> cursors;
    while (cursors.size() < *readers_) cursors.push_back({cursors.size(), *readers_});
    return cursors;
  }

  Continuation process(const Bytes&, CursorTracker<Cursor>& tracker, ManualWatermark& watermark, Output<Record>& out) {
    Cursor& cursor = tracker.cursor();
    ReaderTurn turn(*source_, cursor.reader, tracker.yield_signal());
    follow_listing(cursor);
    PartList<OnePart> list;
    list.add_in_turn(cursor.parts, cursor.last_read,
                     [&](auto& entry) { return OnePart(connector_, cursor, entry, out); });
    const std::vector<Part*> parts = list.pointers();
    const bool has_more = turn.read(parts);
    turn.finish(parts, watermark);
    return Continuation::resume_after(has_more ? Duration(0) : source_->settings().poll_interval);
  }

 private:
  class OnePart final : public Part {
   public:
    OnePart(Connector& connector, Cursor& cursor, std::pair<const std::string, PartCursor>& entry, Output<Record>& out)
        : connector_(connector), cursor_(cursor), name_(entry.first), part_(entry.second), out_(out) {
      if (part_.has_ended) status_.progress = PartStatus::Progress::kEnded;
    }

    std::string name() const override { return name_; }
    PartTime& time() override { return part_.time; }
    PartStatus status() const override { return status_; }

    bool read(PartReading& reading) override {
      if (part_.has_ended) return false;
      PartOutput<Record> output(out_, reading);
      try {
        status_ = connector_.read(name_, part_.position, output);
      } catch (const std::exception& error) {
        throw FatalError(std::string(error.what()) + ", in the part " + name_);
      }
      part_.has_ended = status_.progress == PartStatus::Progress::kEnded;
      if (reading.must_yield()) cursor_.last_read = name_;
      return reading.must_yield();
    }

   private:
    Connector& connector_;
    Cursor& cursor_;
    const std::string& name_;
    PartCursor& part_;
    Output<Record>& out_;
    PartStatus status_;
  };

  void follow_listing(Cursor& cursor) {
    const auto now = std::chrono::steady_clock::now();
    if (now >= list_again_at_) {
      const std::vector<std::string> names = connector_.list_parts();
      listed_ = {names.begin(), names.end()};
      list_again_at_ = now + source_->settings().poll_interval;
    }
    for (const std::string& name : listed_) {
      if (hash_bytes(name) % cursor.readers == cursor.reader) cursor.parts.try_emplace(name);
    }
    // A part that has not ended keeps its position, in case a listing merely missed it.
    std::erase_if(cursor.parts,
                  [this](const auto& each) { return each.second.has_ended && !listed_.contains(each.first); });
  }

  Connector connector_;
  std::shared_ptr<PartitionedSource> source_;
  std::shared_ptr<const std::size_t> readers_;
  std::set<std::string> listed_;
  std::chrono::steady_clock::time_point list_again_at_{};
};

}  // namespace detail

/// An unbounded source of records that come in named, ordered parts, with the same checkpoints, watermark and status
/// page as Kafka's. Each worker has its own copy of the connector, which is a class with:
///
///     using Record = ...;
///     using Position = ...;  // It needs a coder. A new part starts at Position{}.
///     std::vector<std::string> list_parts();
///     PartStatus read(const std::string& part, Position& position, PartOutput<Record>& out);
template <class Connector>
auto ReadPartitioned(Connector connector, PartitionedOptions options = {}, SourceLine line = SourceLine::current()) {
  return detail::Composite(
      "ReadPartitioned", line, [connector = std::move(connector), options](const PBegin& pipeline) {
        graph::Builder& builder = builder_of(pipeline);
        const auto source = std::make_shared<PartitionedSource>(
            PartitionedSource::Settings{options.max_out_of_order, options.idle_after, options.poll_interval});
        if (const std::optional<std::string> fault = source->settings().fault()) builder.refuse(*fault);
        if (options.readers == 0 || options.readers > 10'000) builder.refuse("readers must be from 1 to 10,000");
        // On a cluster, a process whose readers had no part could not tell the time, so one reader takes them all.
        const auto readers = std::make_shared<std::size_t>(options.readers);
        builder.before_run([readers](const graph::Graph&, const graph::RunSettings& run) {
          if (!run.is_embedded) *readers = 1;
        });
        return pipeline | Impulse() | named("Read", ParDo(detail::ReadParts<Connector>(connector, source, readers)));
      });
}

}  // namespace millrace
