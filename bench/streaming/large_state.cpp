// Gives each key 1,000 bytes of state that do not compress, then updates keys chosen uniformly at random. Prints the
// rate of the updates and a checksum of what they read. LargeState.java does the same on Flink.
#include <millrace/millrace.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <string>

namespace mr = millrace;

namespace {

constexpr std::size_t kValueBytes = 1000;

struct Options {
  std::int64_t keys = 0;
  std::int64_t updates = 0;

  void declare(mr::Flags& flags) {
    flags.add("keys", keys, "How many").required();
    flags.add("updates", updates, "How many").required();
  }
};

struct Tally {
  std::atomic<std::int64_t> first_update_at = 0;
  std::atomic<std::int64_t> last_update_at = 0;
  std::atomic<std::uint64_t> checksum = 0;
};

std::int64_t nanoseconds_now() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

struct Update {
  struct State {
    mr::ValueState<std::string> value{"value"};
  };

  void process(const mr::KV<std::int64_t, mr::Unit>& event, State& state) {
    std::string& value = state.value.edit();
    if (value.empty()) {
      value.resize(kValueBytes);
      for (std::size_t at = 0; at < kValueBytes; at += 8) {
        const std::uint64_t noise =
            mr::detail::hash_integer((static_cast<std::uint64_t>(event.key) * kValueBytes) + at);
        std::memcpy(&value[at], &noise, 8);
      }
      return;
    }
    if (tally->first_update_at == 0) tally->first_update_at = nanoseconds_now();
    std::uint64_t counter = 0;
    std::memcpy(&counter, value.data(), 8);
    checksum += counter++;
    std::memcpy(value.data(), &counter, 8);
  }

  void teardown() const {
    tally->checksum += checksum;
    tally->last_update_at = nanoseconds_now();
  }

  Tally* tally;
  std::uint64_t checksum = 0;
};

}  // namespace

int main(int argc, char** argv) {
  Tally tally;
  std::int64_t updates = 0;
  const int status = mr::run_main<Options>(argc, argv, [&](mr::Pipeline& p, const Options& options) {
    updates = options.updates;
    const auto key_of = [keys = options.keys](std::int64_t i) {
      return mr::KV{i < keys ? i : static_cast<std::int64_t>(mr::detail::hash_value(i) >> 1U) % keys, mr::Unit{}};
    };
    p | mr::GenerateSequence::from(0).to(options.keys + options.updates) | mr::Map(key_of) | mr::ParDo(Update{&tally});
  });
  const double seconds = static_cast<double>(tally.last_update_at - tally.first_update_at) / 1e9;
  std::printf("%.0f %llu\n", static_cast<double>(updates) / seconds,
              static_cast<unsigned long long>(tally.checksum.load()));
  return status;
}
