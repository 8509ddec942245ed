#include "base/huge_pages.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <array>
#include <cstddef>
#include <mutex>
#include <string>

// The program chooses its allocator, so jemalloc's names are declared here, and this is null with any other.
extern "C" [[gnu::weak]] int mallctl(const char* name, void* old_value, std::size_t* old_size, void* new_value,
                                     std::size_t new_size);

namespace millrace::detail {
namespace {

/// This is jemalloc's `extent_hooks_t`: the functions by which an arena gets memory from the system and gives it back.
struct ExtentHooks {
  void* (*allocate)(ExtentHooks* hooks, void* address, std::size_t size, std::size_t alignment, bool* is_zeroed,
                    bool* is_committed, unsigned arena);
  std::array<void (*)(), 8> others;
};

/// An arena grows by ever larger extents, starting at 2 MiB. So a heap of a few megabytes stays on small pages.
constexpr std::size_t kLeastHugeExtent = std::size_t{3} << 20U;

ExtentHooks* usual_hooks = nullptr;
ExtentHooks huge_page_hooks{};

void* allocate_huge(ExtentHooks*, void* address, std::size_t size, std::size_t alignment, bool* is_zeroed,
                    bool* is_committed, unsigned arena) {
  void* const extent = usual_hooks->allocate(usual_hooks, address, size, alignment, is_zeroed, is_committed, arena);
  if (extent != nullptr && size >= kLeastHugeExtent) ::madvise(extent, size, MADV_HUGEPAGE);
  return extent;
}

template <class Value>
bool read_setting(const std::string& name, Value& value) {
  std::size_t size = sizeof value;  // NOLINT(bugprone-sizeof-expression): a setting may be a pointer.
  return ::mallctl(name.c_str(), static_cast<void*>(&value), &size, nullptr, 0) == 0;
}

}  // namespace

void grow_heap_by_huge_pages() {
  unsigned arena = 0;
  if (::mallctl == nullptr || !read_setting("thread.arena", arena)) return;
  const std::string setting = fmt::format("arena.{}.extent_hooks", arena);
  ExtentHooks* hooks = nullptr;
  if (!read_setting(setting, hooks)) return;

  static std::once_flag once;
  std::call_once(once, [hooks] {
    usual_hooks = hooks;
    huge_page_hooks = {allocate_huge, hooks->others};
  });
  // Otherwise the arena has our hooks already, or the program's own.
  if (hooks != usual_hooks) return;
  hooks = &huge_page_hooks;
  ::mallctl(setting.c_str(), nullptr, nullptr, static_cast<void*>(&hooks), sizeof(void*));
}

}  // namespace millrace::detail
