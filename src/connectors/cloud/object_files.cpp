#include "connectors/cloud/object_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <future>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "fs/concurrent_calls.h"
#include "millrace/base/byte_size.h"
#include "millrace/base/retry.h"

namespace millrace::cloud {
namespace {

class FetchedObject final : public ReadableFile {
 public:
  explicit FetchedObject(std::shared_ptr<const std::string> contents) : contents_(std::move(contents)) {}

  std::size_t read_at(std::uint64_t offset, std::span<char> buffer) override {
    return offset < contents_->size() ? contents_->copy(buffer.data(), buffer.size(), offset) : 0;
  }

 private:
  std::shared_ptr<const std::string> contents_;
};

class ObjectReader final : public ReadableFile {
 public:
  ObjectReader(ObjectStore& store, ObjectName name, KnownObject known)
      : store_(store), name_(std::move(name)), known_(std::move(known)) {}

  std::size_t read_at(std::uint64_t offset, std::span<char> buffer) override {
    std::size_t done = 0;
    while (done < buffer.size()) {
      const std::uint64_t at = offset + done;
      if (at < start_ || at >= start_ + bytes_.size()) fetch(at, buffer.size() - done);
      if (at >= start_ + bytes_.size()) break;
      done += bytes_.copy(buffer.data() + done, buffer.size() - done, at - start_);
    }
    return done;
  }

  bool is_remote() const override { return true; }

  std::size_t read_range(std::uint64_t offset, std::span<char> buffer) override {
    if (buffer.empty()) return 0;
    return read_checked(offset, buffer.size()).copy(buffer.data(), buffer.size());
  }

 private:
  static constexpr std::size_t kLeast = MiB(1).bytes;
  static constexpr std::size_t kMost = MiB(4).bytes;
  static constexpr std::size_t kMostAhead = 4;

  /// One request, which any thread may make.
  std::string read_checked(std::uint64_t offset, std::size_t size) {
    ObjectStore::Range range = store_.read(name_, offset, size);
    const std::scoped_lock lock(mutex_);
    if (version_.empty()) version_ = range.version;
    if (!range.version.empty() && range.version != version_)
      throw std::runtime_error(fmt::format("{} was replaced while it was being read", name_.path));
    if (!version_.empty() && version_ == known_.version) size_ = known_.size;
    return std::move(range.bytes);
  }

  void fetch(std::uint64_t offset, std::size_t wanted) {
    const bool follows = !bytes_.empty() && offset == start_ + bytes_.size();
    in_order_ = follows ? in_order_ + bytes_.size() : 0;
    start_ = offset;
    bytes_.clear();
    if (offset >= size_) return;
    if (!follows) ahead_.clear();
    std::size_t size = kMost;
    if (ahead_.empty()) {
      size = std::max(wanted, std::clamp<std::size_t>(in_order_, kLeast, kMost));
      bytes_ = read_checked(offset, size);
    } else {
      std::future<std::string> next = std::move(ahead_.front());
      ahead_.pop_front();
      bytes_ = next.get();
    }
    if (bytes_.size() < size) size_ = std::min(size_.load(), start_ + bytes_.size());
    // One connection is far slower than a parser. A split of a few megabytes never gets this far, and so wastes
    // nothing.
    if (in_order_ >= 2 * kMost) fetch_ahead();
  }

  void fetch_ahead() {
    while (ahead_.size() < kMostAhead) {
      const std::uint64_t next = start_ + bytes_.size() + ahead_.size() * kMost;
      if (next >= size_) return;
      ahead_.push_back(std::async(std::launch::async, [this, next, stop = InterruptScope::token()] {
        const InterruptScope scope(stop);
        return read_checked(next, kMost);
      }));
    }
  }

  ObjectStore& store_;
  const ObjectName name_;
  const KnownObject known_;
  std::mutex mutex_;                              // Guards `version_`.
  std::string version_;                           // That of the first reply.
  std::atomic<std::uint64_t> size_ = UINT64_MAX;  // At most.
  std::uint64_t start_ = 0;
  std::string bytes_;
  std::uint64_t in_order_ = 0;
  std::deque<std::future<std::string>> ahead_;  // Last, since its threads use the rest.
};

class ObjectWriter final : public WritableFile {
 public:
  ObjectWriter(ObjectStore& store, ObjectName name, std::function<void(std::int64_t)> on_closed)
      : store_(store), name_(std::move(name)), on_closed_(std::move(on_closed)) {}

  void append(std::string_view bytes) override {
    size_ += std::ssize(bytes);
    while (buffer_.size() + bytes.size() > part_size()) {
      const std::size_t taken = part_size() - buffer_.size();
      buffer_.append(bytes.substr(0, taken));
      bytes.remove_prefix(taken);
      send_part();
    }
    buffer_.append(bytes);
  }

  void close() override {
    if (upload_) {
      sending_->wait();
      upload_->finish(parts_, buffer_);
    } else {
      store_.put(name_, buffer_, "");
    }
    on_closed_(size_);
  }

 private:
  /// S3 takes 10,000 parts, so they grow.
  std::size_t part_size() const { return MiB(8).bytes << (parts_ / 1'000); }

  void send_part() {
    if (!upload_) {
      upload_ = store_.start_upload(name_);
      sending_ = std::make_unique<detail::ConcurrentCalls>(upload_->parts_at_once());
    }
    const std::size_t bytes = buffer_.size();
    sending_->start([this, index = parts_, part = std::exchange(buffer_, {})] { upload_->add(index, part); }, bytes);
    ++parts_;
    buffer_.reserve(part_size());
  }

  ObjectStore& store_;
  ObjectName name_;
  std::function<void(std::int64_t)> on_closed_;
  std::int64_t size_ = 0;
  std::string buffer_;
  std::size_t parts_ = 0;
  std::unique_ptr<ObjectStore::Upload> upload_;
  std::unique_ptr<detail::ConcurrentCalls> sending_;  // Last, since its threads use the upload.
};

}  // namespace

std::unique_ptr<ReadableFile> open_object(ObjectStore& store, ObjectName name, KnownObject known) {
  if (known.contents) return std::make_unique<FetchedObject>(std::move(known.contents));
  return std::make_unique<ObjectReader>(store, std::move(name), std::move(known));
}

std::unique_ptr<WritableFile> create_object(ObjectStore& store, ObjectName name,
                                            std::function<void(std::int64_t)> on_closed) {
  return std::make_unique<ObjectWriter>(store, std::move(name), std::move(on_closed));
}

}  // namespace millrace::cloud
