#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "millrace/dstream/streaming_context.h"
#include "millrace/kinesis/kinesis_io.h"

// These functions correspond to Spark's `KinesisUtils.createStream`.
namespace millrace::kinesis {

/// Returns a stream of whole records. The checkpoint knows the source by the stream's name, so several need no names of
/// their own.
DStream<Record> create_record_stream(const StreamingContext& ssc, const StreamOptions& options,
                                     SourceLine line = SourceLine::current());

/// Returns a stream of each record's data.
DStream<Bytes> create_stream(const StreamingContext& ssc, const StreamOptions& options,
                             SourceLine line = SourceLine::current());

/// In this short form, the application is named as the job is, and the region is the endpoint's.
DStream<Bytes> create_stream(const StreamingContext& ssc, std::string stream_name, std::string endpoint_url,
                             Duration checkpoint_interval, InitialPosition initial_position, StorageLevel storage_level,
                             SourceLine line = SourceLine::current());

/// Returns a stream of what `handler` makes of each `const Record&`. Each worker has a copy of the handler. If it
/// throws, the job stops, and the next run comes to that record again.
template <class Handler>
auto create_stream(const StreamingContext& ssc, const StreamOptions& options, Handler handler,
                   SourceLine line = SourceLine::current()) {
  return create_record_stream(ssc, options, line).map(std::move(handler), line).named("Handle " + options.stream_name);
}

/// Here the handler is a member function of `object`, which is copied as a handler is. Workers share what a pointer
/// points to.
template <class Method, class Object>
  requires std::is_member_function_pointer_v<Method>
auto create_stream(const StreamingContext& ssc, const StreamOptions& options, Method method, Object object,
                   SourceLine line = SourceLine::current()) {
  return create_stream(
      ssc, options,
      [method, object = std::move(object)](const Record& record) mutable {
        return std::invoke(method, object, record);
      },
      line);
}

/// Asks `create_stream` for a second stream, of the records on which the handler throws.
struct DeadLetters {
  std::optional<std::int64_t> limit{};  ///< With more than this many, the job fails.
};

/// Returns two streams: the handler's `output`, and the `failures` on which it threw, which must lead to an output.
template <class Handler>
auto create_stream(const StreamingContext& ssc, const StreamOptions& options, Handler handler, DeadLetters dead_letters,
                   SourceLine line = SourceLine::current()) {
  return create_record_stream(ssc, options, line).map_with_failures(std::move(handler), dead_letters.limit, line);
}

}  // namespace millrace::kinesis
