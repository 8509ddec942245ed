// Under ThreadSanitizer, Abseil's header calls this function, which an optimised build of the library leaves out
// because it has nothing to do there.
#include <absl/synchronization/mutex.h>

#if defined(ABSL_HAVE_THREAD_SANITIZER)
__attribute__((weak)) void absl::Mutex::Dtor() {}
#endif
