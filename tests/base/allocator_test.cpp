#include <gtest/gtest.h>
#include <malloc.h>

#include <cstdint>
#include <cstdlib>

namespace {

// A block from another heap would crash the calls that follow, or be given a wrong size.
TEST(Allocator, KnowsTheBlocksThatAlignedAllocGives) {
  void* const block = std::aligned_alloc(256, 1024);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(block) % 256, 0);
  EXPECT_GE(::malloc_usable_size(block), 1024);
  std::free(block);
}

}  // namespace
