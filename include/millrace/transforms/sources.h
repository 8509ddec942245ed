#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "millrace/transforms/map.h"

namespace millrace {

/// One empty element, from which every source starts.
class Impulse : public LibraryTransform {
 public:
  explicit Impulse(SourceLine line = SourceLine::current()) : LibraryTransform("Impulse", line) {}
  static PCollection<Bytes> expand(const PBegin& pipeline);
};

/// The numbers from `begin` up to, but not including, `end`.
class GenerateSequence : public LibraryTransform {
 public:
  GenerateSequence(std::int64_t begin, std::int64_t end, SourceLine line = SourceLine::current())
      : LibraryTransform("GenerateSequence", line), range_{begin, end} {}

  PCollection<std::int64_t> expand(const PBegin& pipeline) const;

 private:
  OffsetRange range_;
};

namespace detail {

template <class T>
struct EmitValues {
  static constexpr std::int64_t kValuesPerPiece = 4096;

  OffsetRange initial_restriction(const Bytes&) const { return {0, static_cast<std::int64_t>(values->size())}; }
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
      return pipeline | Impulse() | named("Emit", ParDo(fn));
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
