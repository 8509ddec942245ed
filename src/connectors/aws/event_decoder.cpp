#include "connectors/aws/event_decoder.h"

#include <cstdint>
#include <utility>

namespace millrace::aws {
namespace {

std::string_view view_of(const aws_byte_buf& bytes) { return {reinterpret_cast<const char*>(bytes.buffer), bytes.len}; }

EventDecoder& decoder_at(void* context) { return *static_cast<EventDecoder*>(context); }

}  // namespace

std::string EventMessage::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

EventDecoder::EventDecoder(std::function<void(EventMessage)> on_message) : on_message_(std::move(on_message)) {
  aws_event_stream_streaming_decoder_options options{};
  options.user_data = this;
  options.on_prelude = [](auto*, aws_event_stream_message_prelude* prelude, void* context) {
    decoder_at(context).unfinished_bytes_ = prelude->total_len;
  };
  options.on_header = [](auto*, auto*, aws_event_stream_header_value_pair* header, void* context) {
    if (header->header_value_type != AWS_EVENT_STREAM_HEADER_STRING) return;
    decoder_at(context).message_.headers.emplace(view_of(aws_event_stream_header_name(header)),
                                                 view_of(aws_event_stream_header_value_as_string(header)));
  };
  options.on_payload_segment = [](auto*, aws_byte_buf* segment, std::int8_t, void* context) {
    EventDecoder& self = decoder_at(context);
    std::string& payload = self.message_.payload;
    // The reader may pause after the first segment, to wait for room, so the memory is not taken before the second.
    if (!payload.empty()) payload.reserve(self.unfinished_bytes_);
    payload += view_of(*segment);
  };
  options.on_complete = [](auto*, std::uint32_t, void* context) {
    EventDecoder& self = decoder_at(context);
    self.unfinished_bytes_ = 0;
    self.on_message_(std::exchange(self.message_, {}));
  };
  options.on_error = [](auto*, auto*, int code, const char*, void* context) {
    decoder_at(context).fault_ = aws_error_name(code);
  };
  aws_event_stream_streaming_decoder_init_from_options(&decoder_, aws_default_allocator(), &options);
}

EventDecoder::~EventDecoder() { aws_event_stream_streaming_decoder_clean_up(&decoder_); }

bool EventDecoder::feed(std::string_view bytes) {
  const aws_byte_buf buffer = aws_byte_buf_from_array(bytes.data(), bytes.size());
  if (aws_event_stream_streaming_decoder_pump(&decoder_, &buffer) != AWS_OP_SUCCESS && fault_.empty())
    fault_ = aws_error_name(aws_last_error());
  return fault_.empty();
}

}  // namespace millrace::aws
