#include "cloud/object_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <future>
#include <stdexcept>
#include <utility>

#include "millrace/base/byte_size.h"
#include "millrace/base/retry.h"

namespace millrace::cloud {
namespace {

class ObjectReader final : public ReadableFile {
 public:
  ObjectReader(ObjectStore& store, ObjectName name) : store_(store), name_(std::move(name)) {}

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

 private:
  static constexpr std::size_t kLeast = MiB(1).bytes;
  static constexpr std::size_t kMost = MiB(4).bytes;
  static constexpr std::size_t kMostAhead = 4;

  void fetch(std::uint64_t offset, std::size_t wanted) {
    if (offset >= size_) return void(start_ = offset), bytes_.clear();
    const bool follows = !bytes_.empty() && offset == start_ + bytes_.size();
    in_order_ = follows ? in_order_ + bytes_.size() : 0;
    if (!follows) ahead_.clear();
    const std::size_t size =
        ahead_.empty() ? std::max(wanted, std::clamp<std::size_t>(in_order_, kLeast, kMost)) : kMost;
    ObjectStore::Range range = ahead_.empty() ? store_.read(name_, offset, size) : ahead_.front().get();
    if (!ahead_.empty()) ahead_.pop_front();
    if (version_.empty()) version_ = range.version;
    if (!range.version.empty() && range.version != version_)
      throw std::runtime_error(fmt::format("{} was replaced while it was being read", name_.path));
    start_ = offset;
    bytes_ = std::move(range.bytes);
    if (bytes_.size() < size) size_ = start_ + bytes_.size();
    // One connection is far slower than a parser. A split of a few megabytes never gets this far, and so wastes
    // nothing.
    while (in_order_ >= 2 * kMost && ahead_.size() < kMostAhead && size_ == UINT64_MAX) {
      const std::uint64_t next = start_ + bytes_.size() + ahead_.size() * kMost;
      ahead_.push_back(std::async(std::launch::async, [this, next, stop = InterruptScope::token()] {
        const InterruptScope scope(stop);
        return store_.read(name_, next, kMost);
      }));
    }
  }

  ObjectStore& store_;
  const ObjectName name_;
  std::string version_;
  std::uint64_t size_ = UINT64_MAX;  // At most.
  std::uint64_t start_ = 0;
  std::string bytes_;
  std::uint64_t in_order_ = 0;
  std::deque<std::future<ObjectStore::Range>> ahead_;
};

class ObjectWriter final : public WritableFile {
 public:
  ObjectWriter(ObjectStore& store, ObjectName name) : store_(store), name_(std::move(name)) {}

  void append(std::string_view bytes) override {
    // S3 takes 10,000 parts, so they grow.
    for (std::size_t part = MiB(8).bytes << (parts_ / 1'000); buffer_.size() + bytes.size() > part; ++parts_) {
      const std::size_t taken = part - buffer_.size();
      buffer_.append(bytes.substr(0, taken));
      bytes.remove_prefix(taken);
      if (!upload_) upload_ = store_.start_upload(name_);
      upload_->add(buffer_, false);
      buffer_.clear();
    }
    buffer_.append(bytes);
  }

  void close() override { upload_ ? upload_->add(buffer_, true) : void(store_.put(name_, buffer_, "")); }

 private:
  ObjectStore& store_;
  ObjectName name_;
  std::string buffer_;
  std::size_t parts_ = 0;
  std::unique_ptr<ObjectStore::Upload> upload_;
};

}  // namespace

std::unique_ptr<ReadableFile> open_object(ObjectStore& store, ObjectName name) {
  return std::make_unique<ObjectReader>(store, std::move(name));
}
std::unique_ptr<WritableFile> create_object(ObjectStore& store, ObjectName name) {
  return std::make_unique<ObjectWriter>(store, std::move(name));
}

}  // namespace millrace::cloud
