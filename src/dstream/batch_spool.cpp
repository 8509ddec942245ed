#include "dstream/batch_spool.h"

#include <utility>

namespace millrace::detail {

void BatchSpool::add(std::size_t count, std::string elements) {
  if (count == 0) return;
  decoded_bytes_ += elements.size() + (count * settings_.element_size);
  batch_.count += count;
  batch_.pieces.push_back({count, std::move(elements)});
  if (decoded_bytes_ <= settings_.resident_bytes || batch_.count == 1) return;

  if (!store_) store_ = std::make_shared<state::ViewStore>(MiB(1).bytes, settings_.resident_bytes, settings_.warn);
  for (const EncodedBatch::Piece& piece : batch_.pieces) store_->append_values(piece.elements, piece.count, file_);
  batch_.pieces.clear();
}

EncodedBatch BatchSpool::finish() && {
  if (store_) store_->flush(file_);
  batch_.stored = std::move(store_);
  return std::move(batch_);
}

}  // namespace millrace::detail
