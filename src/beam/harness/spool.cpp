#include "beam/harness/spool.h"

#include <stdexcept>
#include <utility>

namespace millrace::harness {

void Spool::add(const std::string& endpoint, const fn_api::Elements& elements) {
  if (at_once_ != nullptr) return at_once_->send(endpoint, elements);
  // Large, so that a stream's bundle stays far below the runner's 100.
  constexpr std::size_t kMessageBytes = std::size_t{2} << 20U;
  std::vector<Message>& messages = messages_[endpoint];
  if (messages.empty()) messages.emplace_back();
  std::string& bytes = messages.back().bytes;
  size_ += elements.ByteSizeLong();
  if (!elements.AppendToString(&bytes))
    throw std::runtime_error("an element is larger than the 2 GB that a runner takes");
  if (bytes.size() < kMessageBytes) return;
  if (bytes.size() <= room_) {
    room_ -= bytes.size();
  } else {
    file_.append(std::exchange(bytes, {}));
    messages.back().stored = file_.finish();
  }
  messages.emplace_back();
}

bool Spool::fits_runners_queue() const {
  constexpr std::size_t kQueueLength = 100;
  std::size_t count = 0;
  for (const auto& [endpoint, messages] : messages_) count += messages.size();
  return count < kQueueLength;
}

void Spool::send(RunnerLink& link) {
  for (auto& [endpoint, messages] : std::exchange(messages_, {})) {
    for (Message& waiting : messages) {
      Message message = std::move(waiting);
      if (message.stored.size != 0) message.stored.read(message.bytes);
      fn_api::Elements elements;
      if (!elements.ParseFromString(message.bytes)) throw std::runtime_error("a bundle's output was damaged on disk");
      if (!message.bytes.empty()) link.send(endpoint, elements);
    }
  }
}

}  // namespace millrace::harness
