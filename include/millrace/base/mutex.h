#pragma once

#include <mutex>

// Clang checks these annotations, and so the linter does. Other compilers ignore them.
#if defined(__clang__)
#define MILLRACE_LOCK_ANNOTATION(annotation) __attribute__((annotation))
#else
/// Applies one of Clang's thread-safety attributes. The macros for locks are made of it.
#define MILLRACE_LOCK_ANNOTATION(annotation)
#endif

/// The field may be touched only while `mutex` is held.
#define MILLRACE_GUARDED_BY(mutex) MILLRACE_LOCK_ANNOTATION(guarded_by(mutex))

/// What the field points to may be touched only while `mutex` is held.
#define MILLRACE_POINTEE_GUARDED_BY(mutex) MILLRACE_LOCK_ANNOTATION(pt_guarded_by(mutex))

/// The function may be called only while `mutex` is held.
#define MILLRACE_REQUIRES(mutex) MILLRACE_LOCK_ANNOTATION(requires_capability(mutex))

namespace millrace::detail {

/// A `std::mutex` that annotations can name.
class MILLRACE_LOCK_ANNOTATION(capability("mutex")) Mutex {
 private:
  friend class Lock;
  std::mutex native_;
};

/// Holds a `Mutex` until the end of its scope, or until `unlock`.
class MILLRACE_LOCK_ANNOTATION(scoped_lockable) Lock {
 public:
  explicit Lock(Mutex& mutex) MILLRACE_LOCK_ANNOTATION(acquire_capability(mutex)) : native_(mutex.native_) {}
  Lock(Mutex& mutex, std::defer_lock_t) MILLRACE_LOCK_ANNOTATION(locks_excluded(mutex))
      : native_(mutex.native_, std::defer_lock) {}
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() MILLRACE_LOCK_ANNOTATION(release_capability()) {}

  void lock() MILLRACE_LOCK_ANNOTATION(acquire_capability()) { native_.lock(); }
  bool try_lock() MILLRACE_LOCK_ANNOTATION(try_acquire_capability(true)) { return native_.try_lock(); }
  void unlock() MILLRACE_LOCK_ANNOTATION(release_capability()) { native_.unlock(); }

  /// A condition variable waits with this. A predicate that reads guarded fields needs `MILLRACE_REQUIRES`.
  std::unique_lock<std::mutex>& native() { return native_; }

 private:
  std::unique_lock<std::mutex> native_;
};

}  // namespace millrace::detail
