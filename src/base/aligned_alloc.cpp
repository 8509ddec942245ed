// conda-forge's jemalloc replaces `free`, but not `aligned_alloc`, so a block from the C library would be freed into
// the wrong heap. This definition takes the block from whichever allocator the program has.
#include <malloc.h>

#include <cstdlib>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's names are reserved.
extern "C" void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept { return ::memalign(alignment, size); }
