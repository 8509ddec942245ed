#pragma once

#include <cstddef>

namespace millrace::stage {

void* allocate_table(std::size_t bytes, std::size_t alignment);
void free_table(void* memory, std::size_t bytes, std::size_t alignment);

/// Puts a large array on huge pages. A hash table is read at random, and on small pages most look-ups also miss the
/// address translation cache.
template <class T>
struct TableAllocator {
  using value_type = T;

  TableAllocator() = default;
  template <class Other>
  TableAllocator(const TableAllocator<Other>&) {}

  T* allocate(std::size_t count) { return static_cast<T*>(allocate_table(count * sizeof(T), alignof(T))); }
  void deallocate(T* memory, std::size_t count) { free_table(memory, count * sizeof(T), alignof(T)); }

  friend bool operator==(const TableAllocator&, const TableAllocator&) = default;
};

}  // namespace millrace::stage
