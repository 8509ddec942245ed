#pragma once

#include <aws/event-stream/event_stream.h>

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace millrace::aws {

/// One message of an event stream.
struct EventMessage {
  /// Returns the header's value, which is empty if there is no such header of text.
  std::string header(const std::string& name) const;

  std::map<std::string, std::string> headers{};
  std::string payload{};
};

/// Cuts the bytes of an event stream into messages. It calls AWS's C library directly, since the SDK's wrapper hands a
/// message on before it has checked the message's checksum.
class EventDecoder {
 public:
  explicit EventDecoder(std::function<void(EventMessage)> on_message);
  EventDecoder(const EventDecoder&) = delete;
  EventDecoder& operator=(const EventDecoder&) = delete;
  ~EventDecoder();

  /// Returns false if the stream is garbled, and must not be called again then.
  bool feed(std::string_view bytes);

  /// The size of the message that has begun to arrive, or 0 between messages.
  std::size_t unfinished_bytes() const { return unfinished_bytes_; }

  /// Says how the stream is garbled.
  const std::string& fault() const { return fault_; }

 private:
  std::function<void(EventMessage)> on_message_;
  aws_event_stream_streaming_decoder decoder_{};
  EventMessage message_;
  std::size_t unfinished_bytes_ = 0;
  std::string fault_;
};

}  // namespace millrace::aws
