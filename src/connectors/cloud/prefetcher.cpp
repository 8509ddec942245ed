#include "connectors/cloud/prefetcher.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "millrace/base/retry.h"

namespace millrace::cloud {
namespace {

bool has_ended(const std::shared_future<Prefetcher::Contents>& fetch, Duration within = Duration(0)) {
  return fetch.wait_for(within) == std::future_status::ready;
}

}  // namespace

Prefetcher& Prefetcher::instance() {
  // It is made after the libraries that its threads use have started, and so ends before they do.
  static Prefetcher prefetcher({});
  return prefetcher;
}

void Prefetcher::expect(std::span<const FileInfo> files, Read read) {
  const auto shared = std::make_shared<const Read>(std::move(read));
  const detail::Lock lock(mutex_);
  // A stream matches files without end, and the earlier ones have most likely been read.
  if (expected_.size() + files.size() > limits_.expected_files) expected_.clear();
  for (const FileInfo& file : files.first(std::min(files.size(), limits_.expected_files))) {
    const auto size = static_cast<std::size_t>(file.size);
    if (size <= limits_.largest_file && !file.version.empty()) expected_[file.path] = {size, file.version, shared};
  }
}

Prefetcher::Contents Prefetcher::take(const FileInfo& file) {
  detail::Lock lock(mutex_);
  auto next = expected_.find(file.path);
  if (next == expected_.end() || next->second.version != file.version) return nullptr;
  ++takes_;
  for (std::size_t count = 0; count <= limits_.files_ahead && next != expected_.end(); ++count, ++next) {
    if (!start_fetch(next->first, next->second)) break;
  }
  const auto own = find_fetch(file.path, file.version);
  if (own == fetches_.end()) return nullptr;
  own->is_used = true;
  const std::shared_future<Contents> contents = own->contents;
  lock.unlock();
  const bool has_waited = !has_ended(contents);
  while (!has_ended(contents, Duration(50))) {
    if (Until().is_over()) throw Interrupted();
  }
  try {
    return contents.get();
  } catch (const FatalError&) {
    // A store that has just been given up on is not waited for a second time, but an older outage may be over.
    if (has_waited) throw;
    return nullptr;
  } catch (const std::exception&) {
    return nullptr;
  }
}

Prefetcher::Fetches::iterator Prefetcher::find_fetch(const std::string& path, const std::string& version) {
  return std::ranges::find_if(fetches_,
                              [&](const Fetch& each) { return each.path == path && each.version == version; });
}

bool Prefetcher::start_fetch(const std::string& path, const Expected& file) {
  if (find_fetch(path, file.version) != fetches_.end()) return true;
  // Counting the smallest files as larger bounds their number, and so the threads and the length of the list.
  const std::size_t bytes = std::max(file.size, capacity() / (8 * limits_.files_ahead));
  if (!make_room(bytes)) return false;
  const auto fetch = [path, file, stop = ending_.get_token()]() -> Contents {
    if (file.size == 0) return std::make_shared<const std::string>();
    const InterruptScope scope(stop);
    ObjectStore::Range range = (*file.read)(path, file.size);
    if (range.version != file.version || range.bytes.size() != file.size) return nullptr;
    return std::make_shared<const std::string>(std::move(range.bytes));
  };
  fetches_.push_back({path, file.version, bytes, takes_, std::async(std::launch::async, fetch)});
  bytes_ += bytes;
  return true;
}

std::size_t Prefetcher::capacity() {
  if (!share_) share_.emplace(detail::BufferShare::Kind::kFile);
  return std::min(limits_.bytes, share_->bytes());
}

bool Prefetcher::make_room(std::size_t bytes) {
  const std::size_t most = capacity();
  for (auto fetch = fetches_.begin(); fetch != fetches_.end() && bytes_ + bytes > most;) {
    // A file that readers have long passed by was filtered out, or is another process's to read.
    const bool is_spent = fetch->is_used || takes_ - fetch->started_at > 4 * limits_.files_ahead;
    if (is_spent && has_ended(fetch->contents)) {
      bytes_ -= fetch->bytes;
      fetch = fetches_.erase(fetch);
    } else {
      ++fetch;
    }
  }
  return bytes_ + bytes <= most;
}

}  // namespace millrace::cloud
