#include "fs/direct_writer.h"

#include <utility>

namespace millrace::detail {

void DirectWriter::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t copied = bytes.copy(chunk_->bytes.data() + filled_, kChunkBytes - filled_);
    bytes.remove_prefix(copied);
    filled_ += copied;
    if (filled_ < kChunkBytes) return;
    file_.set_direct(true);
    file_.append({chunk_->bytes.data(), std::exchange(filled_, 0)});
  }
}

void DirectWriter::finish() {
  file_.set_direct(false);
  file_.append({chunk_->bytes.data(), std::exchange(filled_, 0)});
}

}  // namespace millrace::detail
