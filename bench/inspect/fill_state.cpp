// Leaves a checkpoint in which the step "Keep" holds --size of values, each a number and 200 letters.
#include <millrace/millrace.h>

#include <cstdint>
#include <cstdio>
#include <string>

namespace mr = millrace;

namespace {

using Number = std::int64_t;

constexpr Number kLetters = 200;

struct Options {
  std::string shape = "keys";
  mr::ByteSize size = mr::MiB(200);

  void declare(mr::Flags& flags) {
    flags.add("shape", shape, "keys, for a value under each key; or bag or map, for all of them under one key");
    flags.add("size", size, "Of all the values");
  }
};

struct Value {
  Number number = 0;
  std::string text;
};

using Pair = mr::KV<Number, Value>;

struct KeepValue {
  struct State {
    mr::ValueState<Value> value{"value"};
  };

  static void process(const Pair& pair, State& state) { state.value.write(pair.value); }
};

struct KeepInBag {
  struct State {
    mr::BagState<Value> values{"values"};
  };

  static void process(const Pair& pair, State& state) { state.values.add(pair.value); }
};

struct KeepInMap {
  struct State {
    mr::MapState<Number, Value> values{"values"};
  };

  static void process(const Pair& pair, State& state) { state.values.put(pair.value.number, pair.value); }
};

void run(const mr::PipelineOptions& all_options) {
  constexpr Number kChunk = 250;
  const auto& options = all_options.as<Options>();
  const auto make_pairs = [has_many_keys = options.shape == "keys"](Number first, mr::Output<Pair>& out) {
    for (Number number = first; number < first + kChunk; ++number)
      out.emit({has_many_keys ? number : 0, {number, std::string(kLetters, static_cast<char>('a' + (number % 26)))}});
  };
  mr::Pipeline p(all_options);
  const mr::Channel<Number> chunks(4);
  const auto pairs = p.apply("Chunks", chunks.read()).apply("Pairs", mr::ParDo(make_pairs));
  if (options.shape == "keys") {
    pairs.apply("Keep", mr::ParDo(KeepValue{}));
  } else if (options.shape == "bag") {
    pairs.apply("Keep", mr::ParDo(KeepInBag{}));
  } else {
    pairs.apply("Keep", mr::ParDo(KeepInMap{}));
  }
  const mr::PipelineResult job = p.run();
  const Number count = static_cast<Number>(options.size.bytes) / kLetters;
  for (Number first = 0; first < count && chunks.push(first);) first += kChunk;
  job.stop();
  job.wait_until_finish();
}

}  // namespace

int main(int argc, char** argv) {
  try {
    run(mr::PipelineOptions::from_args<Options>(argc, argv));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
