#include "state/sorted_run.h"

#include <algorithm>
#include <utility>

#include "millrace/coders/encode.h"
#include "millrace/coders/window_coder.h"

// A record is a sized header (window, hash, key, count of values, size of values), then the values.
namespace millrace::state {
namespace {

constexpr std::size_t kLongestVarint = 10;

bool comes_later(const RunReader* a, const RunReader* b) {
  const auto order = b->key() <=> a->key();
  return order != 0 ? order < 0 : a->rank() > b->rank();
}

}  // namespace

void RunWriter::add(const RecordKey& key, std::size_t count, std::string_view values) {
  header_.clear();
  encode(key.window, header_);
  header_.put_big_endian(key.hash, sizeof key.hash);
  header_.put_sized(key.bytes);
  header_.put_varint(count);
  header_.put_varint(values.size());
  length_.clear();
  length_.put_varint(header_.size());
  file_->append(length_.bytes());
  file_->append(header_.bytes());
  file_->append(values);
  size_ += length_.size() + header_.size() + values.size();
}

void RunWriter::pause() {
  if (file_ != nullptr) pieces_.push_back(std::exchange(file_, nullptr)->finish());
}

Extent RunWriter::finish() {
  pause();
  return Extent::join(std::exchange(pieces_, {}));
}

RunReader::RunReader(Extent run, std::size_t buffer_bytes, std::size_t rank)
    : run_(std::move(run)), buffer_bytes_(buffer_bytes), rank_(rank) {
  read_header();
}

void RunReader::advance() {
  record_ = values_ + values_size_;
  read_header();
}

void RunReader::read_header() {
  if (done()) return;
  const std::string_view start = buffered(record_, kLongestVarint);
  Decoder length(start);
  const std::size_t header_size = length.get_varint();
  const std::uint64_t header_start = record_ + (start.size() - length.remaining());

  Decoder header(buffered(header_start, header_size));
  key_.window = decode<Window>(header);
  key_.hash = static_cast<std::uint32_t>(header.get_big_endian(sizeof key_.hash));
  key_.bytes = header.get_sized();
  count_ = header.get_varint();
  values_size_ = header.get_varint();
  values_ = header_start + header_size;
}

/// Returns the buffered bytes from `offset` on: at least `least`, unless the run ends first.
std::string_view RunReader::buffered(std::uint64_t offset, std::size_t least) {
  const std::uint64_t available = run_.size - offset;
  if (offset + std::min<std::uint64_t>(least, available) > buffer_start_ + buffer_.size()) {
    buffer_.clear();
    buffer_start_ = offset;
    run_.part(offset, std::min<std::uint64_t>(std::max(least, buffer_bytes_), available)).read(buffer_);
  }
  return std::string_view(buffer_).substr(offset - buffer_start_);
}

// Values are fetched only on demand, so that a merge of many runs of large values needs no large buffers.
void RunReader::append_values_to(std::string& out) const {
  if (values_ + values_size_ > buffer_start_ + buffer_.size()) {
    values().extent().read(out);
  } else {
    out.append(buffer_, values_ - buffer_start_, values_size_);
  }
}

RunMerger::RunMerger(const std::vector<Extent>& runs, std::size_t buffer_bytes) {
  for (const Extent& run : runs) {
    RunReader& reader = readers_.emplace_back(run, buffer_bytes, readers_.size());
    if (!reader.done()) heap_.push_back(&reader);
  }
  std::ranges::make_heap(heap_, comes_later);
}

void RunMerger::advance() {
  std::ranges::pop_heap(heap_, comes_later);
  heap_.back()->advance();
  if (heap_.back()->done()) {
    heap_.pop_back();
  } else {
    std::ranges::push_heap(heap_, comes_later);
  }
}

}  // namespace millrace::state
