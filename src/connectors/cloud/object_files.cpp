#include "connectors/cloud/object_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <future>
#include <optional>
#include <stdexcept>
#include <utility>

#include "base/connector_memory.h"
#include "fs/concurrent_calls.h"
#include "millrace/base/byte_size.h"
#include "millrace/base/mutex.h"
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
  static constexpr ByteSize kLargestBlock = MiB(4);
  static constexpr std::size_t kMostAhead = 4;

  /// A block that is being fetched ahead.
  struct Request {
    std::size_t size;
    std::future<std::string> bytes;
  };

  /// A block is in memory twice as it arrives, and the share should have room for one that is fetched ahead too.
  std::size_t block_size() const { return share_.part(4, KiB(256), kLargestBlock); }

  /// Makes one request, and checks that the object has not changed. Any thread may call it.
  std::string read_checked(std::uint64_t offset, std::size_t size) {
    ObjectStore::Range range = store_.read(name_, offset, size);
    const detail::Lock lock(mutex_);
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
    std::size_t size = 0;
    if (ahead_.empty()) {
      // Requests start small, and grow for as long as the file is read in order.
      size = std::max(wanted, std::min<std::size_t>(std::max(in_order_, MiB(1).bytes), block_size()));
      bytes_ = read_checked(offset, size);
    } else {
      Request next = std::move(ahead_.front());
      ahead_.pop_front();
      size = next.size;
      bytes_ = next.bytes.get();
    }
    if (bytes_.size() < size) size_ = std::min(size_.load(), start_ + bytes_.size());
    // One connection is far slower than a parser. A split of a few megabytes never gets this far, and so wastes
    // nothing.
    if (in_order_ >= 2 * kLargestBlock.bytes) fetch_ahead();
  }

  void fetch_ahead() {
    const std::size_t size = block_size();
    std::size_t held = bytes_.size();
    for (const Request& request : ahead_) held += request.size;
    while (ahead_.size() < kMostAhead && start_ + held < size_ && 2 * (held + size) <= share_.bytes()) {
      const auto read = [this, offset = start_ + held, size, stop = InterruptScope::token()] {
        const InterruptScope scope(stop);
        return read_checked(offset, size);
      };
      ahead_.push_back({size, std::async(std::launch::async, read)});
      held += size;
    }
  }

  ObjectStore& store_;
  const ObjectName name_;
  const KnownObject known_;
  const detail::BufferShare share_{detail::BufferShare::Kind::kFile};
  detail::Mutex mutex_;
  std::string version_ MILLRACE_GUARDED_BY(mutex_);  // The first reply sets it.
  std::atomic<std::uint64_t> size_ = UINT64_MAX;     // The object is known to be no larger than this.
  std::uint64_t start_ = 0;
  std::string bytes_;
  std::uint64_t in_order_ = 0;
  std::deque<Request> ahead_;  // It comes last, since its threads use the rest.
};

class ObjectWriter final : public WritableFile {
 public:
  ObjectWriter(ObjectStore& store, ObjectName name, std::function<void(std::int64_t)> on_closed)
      : store_(store), name_(std::move(name)), on_closed_(std::move(on_closed)) {}

  void append(std::string_view bytes) override {
    size_ += std::ssize(bytes);
    if (!share_ && std::cmp_greater(size_, kSmallestPart.bytes)) choose_part_size();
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
  static constexpr ByteSize kSmallestPart = MiB(5);  // S3 refuses a smaller one, unless it is the last.
  static constexpr ByteSize kUsualPart = MiB(8);

  /// A file takes a share only once it is known to be large, so that many small ones do not slow down a large one.
  void choose_part_size() {
    const detail::BufferShare& share = share_.emplace(detail::BufferShare::Kind::kFile);
    if (share.bytes() >= 3 * kUsualPart.bytes) first_part_size_ = kUsualPart.bytes;
  }

  /// S3 takes at most 10,000 parts, so they grow.
  std::size_t part_size() const { return first_part_size_ << (parts_ / 1'000); }

  void send_part() {
    if (!upload_) {
      upload_ = store_.start_upload(name_);
      sending_ = std::make_unique<detail::ConcurrentCalls>(upload_->parts_at_once());
    }
    if (share_ && share_->bytes() >= 3 * buffer_.size()) {
      sending_->start([this, index = parts_, part = std::exchange(buffer_, {})] { upload_->add(index, part); });
    } else {
      // There is no room to fill one part while others are on their way.
      sending_->wait();
      upload_->add(parts_, buffer_);
      buffer_.clear();
    }
    ++parts_;
    buffer_.reserve(part_size());
  }

  ObjectStore& store_;
  ObjectName name_;
  std::function<void(std::int64_t)> on_closed_;
  std::int64_t size_ = 0;
  std::string buffer_;
  std::optional<detail::BufferShare> share_;
  std::size_t first_part_size_ = kSmallestPart.bytes;
  std::size_t parts_ = 0;
  std::unique_ptr<ObjectStore::Upload> upload_;
  std::unique_ptr<detail::ConcurrentCalls> sending_;  // It comes last, since its threads use the upload.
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
