// A library for LD_PRELOAD that steps one process's system clock, as an operator or NTP steps a machine's.
//
// The file that STEP_CLOCK_FILE names holds a native int64: the milliseconds by which CLOCK_REALTIME is ahead. It is
// mapped, so a test steps the clock by writing over those eight bytes, and must never truncate the file. The steady
// clocks are untouched. A wait for a time on the system clock follows a step, as it does in the kernel: a step forward
// ends it early, and a step back prolongs it.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>

namespace {

using std::chrono::nanoseconds;

/// A wait notices a step within this time.
constexpr nanoseconds kSlice = std::chrono::milliseconds(20);

const std::int64_t* map_shift() {
  static constexpr std::int64_t kNone = 0;
  const char* path = std::getenv("STEP_CLOCK_FILE");  // NOLINT(concurrency-mt-unsafe): nothing sets it.
  if (path == nullptr) return &kNone;
  const int file = ::open(path, O_RDONLY | O_CLOEXEC);
  const void* mapped = ::mmap(nullptr, sizeof kNone, PROT_READ, MAP_SHARED, file, 0);
  if (mapped == MAP_FAILED) {
    std::perror("step_clock: cannot map STEP_CLOCK_FILE");
    std::abort();
  }
  ::close(file);
  return static_cast<const std::int64_t*>(mapped);
}

nanoseconds shift() {
  static const std::int64_t* const milliseconds = map_shift();
  return std::chrono::milliseconds(__atomic_load_n(milliseconds, __ATOMIC_RELAXED));
}

nanoseconds from_timespec(const timespec& time) {
  // A deadline that means "never" must not overflow.
  constexpr std::time_t kLatest = 8'000'000'000;
  return std::chrono::seconds(std::min(time.tv_sec, kLatest)) + nanoseconds(time.tv_nsec);
}

timespec to_timespec(nanoseconds time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  return {seconds.count(), (time - seconds).count()};
}

/// Asks the kernel itself, since looking up the C library's function may allocate, and allocators read the clock.
nanoseconds true_time(clockid_t clock) {
  timespec time{};
  ::syscall(SYS_clock_gettime, clock, &time);
  return from_timespec(time);
}

nanoseconds stepped_time() { return true_time(CLOCK_REALTIME) + shift(); }

/// The C library's own function. Some of its condition functions have an obsolete version too, which is not wanted.
template <class Function>
Function* original(const char* name) {
  void* found = ::dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
  return reinterpret_cast<Function*>(found != nullptr ? found : ::dlsym(RTLD_NEXT, name));
}

/// Counts a condition's signals, so that one that comes between two slices of a wait is not lost. Conditions that
/// share a counter get spurious wakes, which every waiter must allow for.
std::atomic<std::uint64_t>& signals_of(const void* condition) {
  static std::array<std::atomic<std::uint64_t>, 4093> counters{};
  return counters[reinterpret_cast<std::uintptr_t>(condition) % counters.size()];
}

/// `wait` takes a deadline on the true clock, and returns as `pthread_cond_timedwait` does.
template <class Wait>
int wait_in_slices(const void* condition, const timespec& deadline, Wait wait) {
  const std::uint64_t signals_before = signals_of(condition);
  while (true) {
    const timespec end = to_timespec(std::min(from_timespec(deadline) - shift(), true_time(CLOCK_REALTIME) + kSlice));
    const int result = wait(end);
    if (result != ETIMEDOUT || stepped_time() >= from_timespec(deadline)) return result;
    if (signals_of(condition) != signals_before) return 0;
  }
}

/// A condition does not say which clock it has. The monotonic one counts from the boot, and so is decades behind.
bool is_on_system_clock(const timespec& deadline) {
  return from_timespec(deadline) > true_time(CLOCK_MONOTONIC) + std::chrono::years(10);
}

}  // namespace

extern "C" {

int clock_gettime(clockid_t clock, timespec* time) noexcept {
  if (clock != CLOCK_REALTIME && clock != CLOCK_REALTIME_COARSE)
    return static_cast<int>(::syscall(SYS_clock_gettime, clock, time));
  *time = to_timespec(stepped_time());
  return 0;
}

int gettimeofday(timeval* time, void*) noexcept {
  const timespec now = to_timespec(stepped_time());
  *time = {now.tv_sec, now.tv_nsec / 1000};
  return 0;
}

std::time_t time(std::time_t* copy) noexcept {
  const std::time_t now = to_timespec(stepped_time()).tv_sec;
  if (copy != nullptr) *copy = now;
  return now;
}

int timespec_get(timespec* time, int base) noexcept {
  if (base != TIME_UTC) return 0;
  *time = to_timespec(stepped_time());
  return base;
}

int pthread_cond_signal(pthread_cond_t* condition) noexcept {
  static auto* const next = original<int(pthread_cond_t*)>("pthread_cond_signal");
  ++signals_of(condition);
  return next(condition);
}

int pthread_cond_broadcast(pthread_cond_t* condition) noexcept {
  static auto* const next = original<int(pthread_cond_t*)>("pthread_cond_broadcast");
  ++signals_of(condition);
  return next(condition);
}

int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex, const timespec* deadline) {
  static auto* const next = original<int(pthread_cond_t*, pthread_mutex_t*, const timespec*)>("pthread_cond_timedwait");
  if (!is_on_system_clock(*deadline)) return next(condition, mutex, deadline);
  return wait_in_slices(condition, *deadline, [&](const timespec& end) { return next(condition, mutex, &end); });
}

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                           const timespec* deadline) {
  static auto* const next =
      original<int(pthread_cond_t*, pthread_mutex_t*, clockid_t, const timespec*)>("pthread_cond_clockwait");
  if (clock != CLOCK_REALTIME) return next(condition, mutex, clock, deadline);
  return wait_in_slices(condition, *deadline, [&](const timespec& end) { return next(condition, mutex, clock, &end); });
}

}  // extern "C"
