#include "connectors/aws/event_inbox.h"

namespace millrace::aws {

EventBudget::Reservation EventBudget::reserve(std::size_t bytes) {
  reserved_ += bytes;
  return {this, Release{bytes}};
}

void EventBudget::Release::operator()(EventBudget* budget) const {
  const bool was_full = budget->reserved_.fetch_sub(bytes) >= budget->most_bytes_;
  if (was_full && budget->has_room()) budget->on_room_();
}

void EventInbox::put(Item item) {
  const detail::Lock lock(mutex_);
  items_.push_back(std::move(item));
}

EventInbox::Item EventInbox::take() {
  const detail::Lock lock(mutex_);
  if (items_.empty()) return {};
  Item item = std::move(items_.front());
  items_.pop_front();
  return item;
}

std::size_t EventInbox::next_bytes() {
  const detail::Lock lock(mutex_);
  const Event* event = items_.empty() ? nullptr : std::get_if<Event>(&items_.front());
  return event == nullptr ? 0 : event->message.payload.size();
}

}  // namespace millrace::aws
