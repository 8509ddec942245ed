#include "millrace/transforms/lookup_join.h"

namespace millrace::detail {

std::string_view LookupCache::key_of(const void* element) {
  key_.clear();
  encode_key(element, key_);
  return key_.bytes();
}

std::shared_ptr<void> LookupCache::find(const void* element) {
  const auto found = by_key_.find(key_of(element));
  if (found == by_key_.end()) return nullptr;
  const auto age = std::chrono::floor<Duration>(std::chrono::steady_clock::now() - found->second->answered_at);
  if (age >= keep_for_) return nullptr;
  by_use_.splice(by_use_.end(), by_use_, found->second);
  return found->second->value;
}

void LookupCache::add(const void* element, std::shared_ptr<void> value) {
  const std::string_view key = key_of(element);
  erase(key);
  if (by_use_.size() == most_keys_) erase(by_use_.front().key);
  by_use_.push_back({std::string(key), std::move(value), std::chrono::steady_clock::now()});
  by_key_.emplace(by_use_.back().key, std::prev(by_use_.end()));
}

void LookupCache::erase(std::string_view key) {
  if (const auto node = by_key_.extract(key)) by_use_.erase(node.mapped());
}

}  // namespace millrace::detail
