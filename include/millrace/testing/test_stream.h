#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "millrace/stage/test_stream_script.h"
#include "millrace/transforms/timestamps.h"

namespace millrace {
namespace detail {

graph::CollectionId add_test_stream(graph::Builder& builder, const stage::TestStreamScript& script,
                                    const ElementType& type);

}  // namespace detail

/// An unbounded source that plays a script. Each event comes only when the pipeline has done all that the one before
/// called for. Processing time starts at the epoch, and moves only as the script says. After the last event, the
/// watermark goes to the end of time.
template <class T>
class TestStream : public LibraryTransform {
 public:
  explicit TestStream(SourceLine line = SourceLine::current()) : LibraryTransform("TestStream", line) {}

  /// One bundle of elements, each with its timestamp.
  TestStream& add_timestamped(std::vector<Timestamped<T>> elements) {
    script_.events.emplace_back().elements = [elements = std::move(elements)] {
      stage::Batch batch(detail::element_type<T>());
      batch.values.reserve(elements.size());
      for (const Timestamped<T>& element : elements) {
        batch.values.emplace<T>(element.value);
        batch.stamps.extend(batch.size(), {.time = element.time});
      }
      return batch;
    };
    return *this;
  }

  /// One bundle of elements at `time`, or else at the present watermark.
  TestStream& add_elements(const std::vector<T>& values, std::optional<Timestamp> time = {}) {
    std::vector<Timestamped<T>> elements;
    elements.reserve(values.size());
    for (const T& value : values) elements.push_back({value, time.value_or(watermark_)});
    return add_timestamped(std::move(elements));
  }

  TestStream& advance_watermark_to(Timestamp time) {
    script_.events.push_back({.watermark = watermark_ = time});
    return *this;
  }

  TestStream& advance_processing_time(Duration by) {
    script_.events.push_back({.clock_advance = by});
    return *this;
  }

  PCollection<T> expand(const PBegin& pipeline) const {
    return {pipeline, detail::add_test_stream(builder_of(pipeline), script_, detail::element_type<T>())};
  }

 private:
  stage::TestStreamScript script_;
  Timestamp watermark_ = kMinTimestamp;
};

}  // namespace millrace
