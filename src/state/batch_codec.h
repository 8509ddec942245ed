#pragma once

#include "fs/spill_file.h"
#include "millrace/coders/evolution.h"
#include "millrace/stage/batch.h"

// Batches on disk, for queues that outgrow memory and for checkpoints.
namespace millrace::state {

/// Returns false if the type has no coder, or the batch holds a group that is on disk already.
bool can_store(const stage::Batch& batch);

/// Appends the rows from `first` up to `end`. What several calls append is read back as one batch.
void encode_rows(const stage::Batch& batch, std::size_t first, std::size_t end, Encoder& out);

Extent store_batch(const stage::Batch& batch, SpillWriter& writer);

/// `evolution` is for a batch that an earlier form of the type wrote.
stage::Batch load_batch(const Extent& extent, const detail::ElementType& type,
                        const detail::Evolution* evolution = nullptr);

}  // namespace millrace::state
