#include "millrace/stage/table_allocator.h"

#include <sys/mman.h>

#include <memory>
#include <new>

namespace millrace::stage {
namespace {

constexpr std::size_t kHugePageBytes = std::size_t{2} << 20U;

constexpr std::size_t whole_huge_pages(std::size_t bytes) {
  return (bytes + kHugePageBytes - 1) / kHugePageBytes * kHugePageBytes;
}

}  // namespace

void* allocate_table(std::size_t bytes, std::size_t alignment) {
  if (bytes < kHugePageBytes) return ::operator new(bytes, std::align_val_t{alignment});
  // One huge page more than needed has an aligned range within it, and the rest is given back.
  const std::size_t size = whole_huge_pages(bytes);
  std::size_t mapped = size + kHugePageBytes;
  void* const start = ::mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  void* table = start;
  std::align(kHugePageBytes, size, table, mapped);
  if (table != start) ::munmap(start, size + kHugePageBytes - mapped);
  ::munmap(static_cast<char*>(table) + size, mapped - size);
  // Not the part-used last page, which would take memory that nothing accounts for.
  ::madvise(table, bytes / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
  return table;
}

void free_table(void* memory, std::size_t bytes, std::size_t alignment) {
  if (bytes < kHugePageBytes) return ::operator delete(memory, std::align_val_t{alignment});
  ::munmap(memory, whole_huge_pages(bytes));
}

}  // namespace millrace::stage
