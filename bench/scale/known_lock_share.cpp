// Does 2% of its work inside one mutex, on 64 threads, to check the lock timer against. Its main thread waits on a
// condition variable with the same mutex all the while.
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

namespace {

constexpr int kThreads = 64;
constexpr int kRounds = 150;
constexpr int kStepsInside = 1'000;
constexpr int kStepsOutside = 49 * kStepsInside;

/// Each step needs the result of the last, so all take the same time.
[[gnu::noinline]] void work(int steps) {
  std::uint64_t value = 1;
  for (int step = 0; step < steps; ++step) {
    value = (value * value) + 1;
    asm volatile("" : "+r"(value));
  }
}

}  // namespace

int main() {
  std::mutex mutex;
  std::condition_variable finished;
  int running = kThreads;
  const auto run = [&] {
    for (int round = 0; round < kRounds; ++round) {
      work(kStepsOutside);
      const std::scoped_lock lock(mutex);
      work(kStepsInside);
    }
    const std::scoped_lock lock(mutex);
    if (--running == 0) finished.notify_one();
  };
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) threads.emplace_back(run);
  std::unique_lock lock(mutex);
  finished.wait(lock, [&running] { return running == 0; });
}
