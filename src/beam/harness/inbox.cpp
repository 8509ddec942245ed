#include "beam/harness/inbox.h"

#include <chrono>
#include <stdexcept>
#include <utility>

namespace millrace::harness {

void Inbox::push(const std::string& instruction, Chunk chunk) {
  constexpr std::size_t kMostUnread = std::size_t{16} << 20U;
  constexpr std::chrono::milliseconds kStallCheckInterval{100};
  detail::Lock lock(mutex_);
  const auto has_room = [&]() MILLRACE_REQUIRES(mutex_) {
    const auto queue = queues_.find(instruction);
    return closed_ || queue == queues_.end() || queue->second.bytes < kMostUnread;
  };
  while (!changed_.wait_for(lock.native(), kStallCheckInterval, has_room)) {
    if (stalls_ > 0) break;
  }
  if (abandoned_.contains(instruction)) return;
  Queue& queue = queues_[instruction];
  queue.bytes += chunk.bytes.size();
  queue.chunks.push_back(std::move(chunk));
  changed_.notify_all();
}

Chunk Inbox::pop(const std::string& instruction) {
  detail::Lock lock(mutex_);
  while (!closed_ && !queues_.contains(instruction)) changed_.wait(lock.native());
  if (closed_) throw std::runtime_error("the runner closed the data stream");
  const auto found = queues_.find(instruction);

  Queue& queue = found->second;
  Chunk chunk = std::move(queue.chunks.front());
  queue.chunks.pop_front();
  queue.bytes -= chunk.bytes.size();
  if (queue.chunks.empty()) queues_.erase(found);
  changed_.notify_all();
  return chunk;
}

void Inbox::abandon(const std::string& instruction) {
  const detail::Lock lock(mutex_);
  abandoned_.insert(instruction);
  queues_.erase(instruction);
  changed_.notify_all();
}

void Inbox::close() {
  const detail::Lock lock(mutex_);
  closed_ = true;
  changed_.notify_all();
}

Inbox::Stall::Stall(Inbox& inbox) : inbox_(inbox) {
  const detail::Lock lock(inbox_.mutex_);
  ++inbox_.stalls_;
}

Inbox::Stall::~Stall() {
  const detail::Lock lock(inbox_.mutex_);
  --inbox_.stalls_;
}

}  // namespace millrace::harness
