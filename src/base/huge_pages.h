#pragma once

namespace millrace::detail {

/// Asks for huge pages for the memory by which the calling thread's heap grows from now on. A job that keeps many rows
/// otherwise spends about a quarter of its time on page faults and on address translation.
///
/// A heap then takes up to one huge page more than it uses. This does nothing unless the allocator is jemalloc.
void grow_heap_by_huge_pages();

}  // namespace millrace::detail
