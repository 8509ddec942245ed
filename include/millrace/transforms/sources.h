#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "millrace/transforms/map.h"

namespace millrace {

/// One empty element, from which every source starts.
class Impulse : public LibraryTransform {
 public:
  explicit Impulse(SourceLine line = SourceLine::current()) : LibraryTransform("Impulse", line) {}
  /// Says what the source that follows reads, so that a checkpoint of it is not resumed once that has changed.
  [[nodiscard]] Impulse for_source(SourceIdentity source) const;

  /// Identifies the source by any text that changes when what is read does.
  [[nodiscard]] Impulse for_source(std::string description) const;

  /// Identifies a source that emits `values` by those values.
  template <class T>
  [[nodiscard]] Impulse for_values(const std::shared_ptr<const std::vector<T>>& values) const {
    Impulse copy = for_source(SourceIdentity::values(values->size()));
    if constexpr (HasCoder<T>) {
      copy.digest_values_ = [values] { return digest(detail::element_type<T>(), detail::hash_value(*values)); };
    }
    return copy;
  }

  PCollection<Bytes> expand(const PBegin& pipeline) const;

 private:
  static graph::ValuesDigest digest(const detail::ElementType& type, std::uint64_t hash);

  SourceIdentity source_;
  std::function<graph::ValuesDigest()> digest_values_;
};

/// Consecutive numbers, as an unbounded collection. By default they come as fast as they are taken, and carry the
/// clock's time.
class UnboundedSequence : public LibraryTransform {
 public:
  /// What the sequence has been told.
  struct Settings {
    OffsetRange range{};
    std::int64_t count = 0;  ///< At most this many come in each period, unless it is 0.
    Duration period{};
    std::function<Timestamp(std::int64_t)> time_of{};
  };

  UnboundedSequence(std::int64_t begin, SourceLine line)
      : LibraryTransform("GenerateSequence", line), settings_{{begin, INT64_MAX}} {}

  /// The stream ends before `end`.
  [[nodiscard]] UnboundedSequence to(std::int64_t end) const;

  /// At most `count` numbers come in each period.
  [[nodiscard]] UnboundedSequence with_rate(std::int64_t count, Duration period) const;

  /// `time_of` must never decrease. It gives the watermark too.
  [[nodiscard]] UnboundedSequence with_timestamps(std::function<Timestamp(std::int64_t)> time_of) const;

  PCollection<std::int64_t> expand(const PBegin& pipeline) const;

 private:
  Settings settings_;
};

/// A tick at every interval of the clock, from the job's start on. Each is its own timestamp. Ticks that fall due
/// while the job is down come when it resumes.
class PeriodicImpulse : public LibraryTransform {
 public:
  explicit PeriodicImpulse(Duration interval, SourceLine line = SourceLine::current())
      : LibraryTransform("PeriodicImpulse", line), interval_(interval) {}

  /// The first tick is at this time, in place of the job's start.
  [[nodiscard]] PeriodicImpulse starting_at(Timestamp first) const;

  /// The stream ends before `end`.
  [[nodiscard]] PeriodicImpulse until(Timestamp end) const;

  PCollection<Timestamp> expand(const PBegin& pipeline) const;

 private:
  Duration interval_;
  std::optional<Timestamp> first_;
  Timestamp end_ = kEndOfGlobalWindow;
};

/// The numbers from `begin` up to, but not including, `end`.
class GenerateSequence : public LibraryTransform {
 public:
  GenerateSequence(std::int64_t begin, std::int64_t end, SourceLine line = SourceLine::current())
      : LibraryTransform("GenerateSequence", line), range_{begin, end} {}

  /// The numbers from `begin` on, as a stream.
  static UnboundedSequence from(std::int64_t begin, SourceLine line = SourceLine::current()) { return {begin, line}; }

  PCollection<std::int64_t> expand(const PBegin& pipeline) const;

 private:
  OffsetRange range_;
};

namespace detail {

template <class T>
struct EmitValues {
  static constexpr std::int64_t kValuesPerPiece = 4096;

  OffsetRange initial_restriction(const Bytes&) const { return {0, static_cast<std::int64_t>(values->size())}; }
  static auto cut_restriction(const Bytes&, const OffsetRange& rest, double fraction) { return rest.cut(fraction); }
  static std::vector<OffsetRange> split_restriction(const Bytes&, const OffsetRange& all) {
    return all.split(kValuesPerPiece);
  }

  void process(const Bytes&, OffsetTracker& tracker, Output<T>& out) const {
    for (std::int64_t i = tracker.restriction().begin; tracker.try_claim(i); ++i)
      out.emit((*values)[static_cast<std::size_t>(i)]);
  }

  std::shared_ptr<const std::vector<T>> values;
};

template <class T, class Items>
auto create(Items&& items, SourceLine line) {
  if constexpr (!require_element<T>()) {
    return Composite("Create", line, [](const PBegin&) { return Rejected{}; });
  } else if constexpr (!kFacts<T>.copyable) {
    static_assert(kNever<T>,
                  "Create: the values must be copyable. Create their descriptions, and build them in a Map.");
    return Composite("Create", line, [](const PBegin&) { return Rejected{}; });
  } else {
    auto values = std::make_shared<std::vector<T>>();
    if constexpr (std::is_same_v<std::remove_cvref_t<Items>, std::vector<T>>) {
      *values = std::vector<T>(std::forward<Items>(items));
    } else {
      for (auto&& item : items) values->emplace_back(std::forward<decltype(item)>(item));
    }
    return Composite("Create", line, [fn = EmitValues<T>{std::move(values)}](const PBegin& pipeline) {
      return pipeline | Impulse().for_values(fn.values) | named("Emit", ParDo(fn));
    });
  }
}

}  // namespace detail

/// The given values. String literals and views become `std::string`.
template <class T>
auto Create(std::initializer_list<T> values, SourceLine line = SourceLine::current()) {
  return detail::create<detail::Owned<T>>(values, line);
}

/// The values of a range, each converted to `T` if that is given.
template <class T = void, detail::Range Items>
auto Create(Items&& values, SourceLine line = SourceLine::current()) {
  return detail::create<std::conditional_t<std::is_void_v<T>, detail::ItemOf<Items>, T>>(std::forward<Items>(values),
                                                                                         line);
}

}  // namespace millrace
