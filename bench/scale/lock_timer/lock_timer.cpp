// A library for LD_PRELOAD that times how long each pthread mutex is held. When the program exits, it writes a line for
// each mutex to the file that LOCK_TIMER_REPORT names: the nanoseconds held, the number of holds, and the offset and
// module of the code that first took it.
//
// A wait on a condition variable is no hold. Nor is time for which a holder was descheduled, since that would not
// happen with a core for each thread. Mutexes that have the same address one after another count as one.
#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string_view>

namespace {

/// A hold that seems longer than this may include a deschedule, and is counted by the thread's CPU time.
constexpr std::int64_t kLongHoldNanoseconds = 10'000;

std::int64_t nanoseconds_on(clockid_t clock) {
  timespec now{};
  ::clock_gettime(clock, &now);
  return (now.tv_sec * 1'000'000'000) + now.tv_nsec;
}

std::int64_t wall_time() { return nanoseconds_on(CLOCK_MONOTONIC); }

/// This is a system call, so it is kept out of holds where that is possible, and always out of what is timed.
std::int64_t cpu_time() { return nanoseconds_on(CLOCK_THREAD_CPUTIME_ID); }

struct Total {
  std::atomic<const void*> mutex;
  std::atomic<const void*> caller;
  std::atomic<std::int64_t> nanoseconds;
  std::atomic<std::int64_t> holds;
};

/// This is a hash table without locks. If it fills up, mutexes share entries, which can only overstate the hottest.
std::array<Total, std::size_t{1} << 16U> totals;

Total& total_of(const void* mutex, const void* caller) {
  constexpr std::size_t kMostProbes = 64;
  const std::size_t start = (reinterpret_cast<std::uintptr_t>(mutex) * 0x9E3779B97F4A7C15U) >> 48U;
  for (std::size_t probe = 0; probe < kMostProbes; ++probe) {
    Total& total = totals[(start + probe) % totals.size()];
    const void* owner = total.mutex;
    if (owner == nullptr && total.mutex.compare_exchange_strong(owner, mutex)) {
      total.caller = caller;
      return total;
    }
    if (owner == mutex) return total;
  }
  return totals[start];
}

struct Hold {
  const void* mutex;
  const void* caller;
  std::int64_t cpu_start;
  std::int64_t wall_start;
};

// These are the mutexes that the thread holds, in the order in which it took them.
[[gnu::tls_model("initial-exec")]] thread_local std::array<Hold, 64> open_holds;
[[gnu::tls_model("initial-exec")]] thread_local std::size_t open_count;

void begin_hold(const void* mutex, const void* caller, std::int64_t cpu_start) {
  if (open_count == open_holds.size()) return;
  open_holds[open_count++] = {mutex, caller, cpu_start, wall_time()};
}

/// Stops a hold's time when it is made, and adds it to the totals when `count` is called, after the mutex is free.
class EndedHold {
 public:
  explicit EndedHold(const void* mutex) : wall_end_(wall_time()) {
    for (std::size_t index = open_count; index-- > 0;) {
      if (open_holds[index].mutex != mutex) continue;
      hold_ = open_holds[index];
      std::shift_left(open_holds.begin() + index, open_holds.begin() + open_count, 1);
      --open_count;
      nanoseconds_ = wall_end_ - hold_.wall_start;
      if (nanoseconds_ > kLongHoldNanoseconds) nanoseconds_ = std::min(nanoseconds_, cpu_time() - hold_.cpu_start);
      return;
    }
  }

  void count() const {
    if (hold_.mutex == nullptr) return;
    Total& total = total_of(hold_.mutex, hold_.caller);
    total.nanoseconds += nanoseconds_;
    ++total.holds;
  }

 private:
  std::int64_t wall_end_;
  Hold hold_{};
  std::int64_t nanoseconds_ = 0;
};

/// On x86-64, the C library also has condition variables of an older layout under the same names. A look-up that
/// fails allocates, and the allocator takes a mutex, so none may fail for the functions of mutexes.
template <class Function>
Function* original(const char* name) {
  void* address =
      std::string_view(name).starts_with("pthread_cond") ? ::dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2") : nullptr;
  if (address == nullptr) address = ::dlsym(RTLD_NEXT, name);
  return reinterpret_cast<Function*>(address);
}

int try_lock(pthread_mutex_t* mutex, const void* caller) {
  static auto* const call = original<int(pthread_mutex_t*)>("pthread_mutex_trylock");
  const std::int64_t cpu_start = cpu_time();
  const int error = call(mutex);
  if (error == 0) begin_hold(mutex, caller, cpu_start);
  return error;
}

template <class Lock>
int lock_or_wait(pthread_mutex_t* mutex, const void* caller, const Lock& lock) {
  if (try_lock(mutex, caller) == 0) return 0;
  const int error = lock();
  if (error == 0) begin_hold(mutex, caller, cpu_time());
  return error;
}

template <class Wait>
int wait_without_holding(pthread_mutex_t* mutex, const void* caller, const Wait& wait) {
  EndedHold(mutex).count();
  const int error = wait();
  begin_hold(mutex, caller, cpu_time());
  return error;
}

/// This is what reading the clock adds to every hold.
std::int64_t cost_of_timing() {
  std::array<std::int64_t, 1001> samples{};
  for (std::int64_t& sample : samples) {
    const std::int64_t start = wall_time();
    sample = wall_time() - start;
  }
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

[[gnu::destructor]] void write_report() {
  const char* path = std::getenv("LOCK_TIMER_REPORT");  // NOLINT(concurrency-mt-unsafe): nothing sets it.
  std::FILE* report = path == nullptr ? nullptr : std::fopen(path, "w");
  if (report == nullptr) return;
  const std::int64_t cost = cost_of_timing();
  for (const Total& total : totals) {
    Dl_info module{};
    if (total.holds == 0 || ::dladdr(total.caller, &module) == 0) continue;
    const std::int64_t held = std::max<std::int64_t>(total.nanoseconds - (cost * total.holds), 0);
    const auto offset = static_cast<const char*>(total.caller.load()) - static_cast<const char*>(module.dli_fbase);
    std::fprintf(report, "%ld %ld %#lx %s\n", held, total.holds.load(), offset, module.dli_fname);
  }
  std::fclose(report);
}

}  // namespace

extern "C" {

int pthread_mutex_trylock(pthread_mutex_t* mutex) { return try_lock(mutex, __builtin_return_address(0)); }

int pthread_mutex_lock(pthread_mutex_t* mutex) {
  static auto* const call = original<int(pthread_mutex_t*)>("pthread_mutex_lock");
  return lock_or_wait(mutex, __builtin_return_address(0), [&] { return call(mutex); });
}

int pthread_mutex_timedlock(pthread_mutex_t* mutex, const timespec* until) {
  static auto* const call = original<int(pthread_mutex_t*, const timespec*)>("pthread_mutex_timedlock");
  return lock_or_wait(mutex, __builtin_return_address(0), [&] { return call(mutex, until); });
}

int pthread_mutex_clocklock(pthread_mutex_t* mutex, clockid_t clock, const timespec* until) {
  static auto* const call = original<int(pthread_mutex_t*, clockid_t, const timespec*)>("pthread_mutex_clocklock");
  return lock_or_wait(mutex, __builtin_return_address(0), [&] { return call(mutex, clock, until); });
}

int pthread_mutex_unlock(pthread_mutex_t* mutex) {
  static auto* const call = original<int(pthread_mutex_t*)>("pthread_mutex_unlock");
  const EndedHold ended(mutex);
  const int error = call(mutex);
  ended.count();
  return error;
}

int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  static auto* const call = original<int(pthread_cond_t*, pthread_mutex_t*)>("pthread_cond_wait");
  return wait_without_holding(mutex, __builtin_return_address(0), [&] { return call(condition, mutex); });
}

int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex, const timespec* until) {
  static auto* const call = original<int(pthread_cond_t*, pthread_mutex_t*, const timespec*)>("pthread_cond_timedwait");
  return wait_without_holding(mutex, __builtin_return_address(0), [&] { return call(condition, mutex, until); });
}

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock, const timespec* until) {
  static auto* const call =
      original<int(pthread_cond_t*, pthread_mutex_t*, clockid_t, const timespec*)>("pthread_cond_clockwait");
  return wait_without_holding(mutex, __builtin_return_address(0), [&] { return call(condition, mutex, clock, until); });
}

}  // extern "C"
