#pragma once

#include <atomic>
#include <cstdint>

#include "connectors/postgres/publication.h"

// The three things that a stream of changes does with its replication slot, each on the thread of a `Feed`.
namespace millrace::postgres {

/// Checks that the server is fit for a new job, and that the slot is free for it.
void check_new_subscription(const Subscription& subscription);

/// Creates the slot, in place of any that an earlier attempt left, and pushes the rows that the table has at its start.
/// The last item has the bookmark from which the changes follow.
void create_slot_and_copy(const Subscription& subscription, Feed& feed);

/// Pushes the changes after `start`, until it throws. The server is told that it may forget all before `saved_lsn`.
[[noreturn]] void follow_slot(const Subscription& subscription, const Bookmark& start,
                              const std::atomic<std::uint64_t>& saved_lsn, Feed& feed);

}  // namespace millrace::postgres
