// Builds a side input of generated records of 100 bytes, then passes over all of it and looks up a sample. It fails
// unless every value is what the generator made.
#include <millrace/millrace.h>

#include <cstdint>
#include <stdexcept>
#include <string>

namespace mr = millrace;

namespace {

using Pair = mr::KV<std::int64_t, std::string>;

constexpr std::int64_t kRecordBytes = 100;
constexpr std::size_t kTextBytes = 92;
constexpr std::int64_t kRecordsPerLookUp = 10;

struct Options {
  mr::ByteSize size{1'000'000'000};
  std::string view = "map";
  std::int64_t values_per_key = 10;

  void declare(mr::Flags& flags) {
    flags.add("size", size, "Bytes of side input");
    flags.add("view", view, "list, iterable, map or multimap");
    flags.add("values_per_key", values_per_key, "The size of each of a multimap's groups; 0 puts all in one");
  }
};

std::string text_of(std::int64_t key) { return std::string(kTextBytes, static_cast<char>('a' + (key % 26))); }

void require(bool holds, const char* fault) {
  if (!holds) throw std::runtime_error(fault);
}

/// Checks a view whose keys are the numbers below `records`.
template <class Pairs>
void scan(const Pairs& pairs, std::int64_t records) {
  std::int64_t count = 0;
  std::uint64_t balance = 0;
  for (const auto& [key, text] : pairs) {
    require(text == text_of(key), "a value is damaged");
    balance += mr::detail::hash_value(key) - mr::detail::hash_value(count++);
  }
  require(count == records && balance == 0, "the side input has the wrong elements");
}

void build(mr::Pipeline& p, const Options& options) {
  const std::int64_t wanted = static_cast<std::int64_t>(options.size.bytes) / kRecordBytes;
  std::int64_t keys = wanted;
  if (options.view == "multimap") keys = options.values_per_key == 0 ? 1 : wanted / options.values_per_key;
  if (keys <= 0) throw mr::OptionsError("--size is too small");
  const std::int64_t records = wanted / keys * keys;

  const auto pairs = p | mr::named("Records", mr::GenerateSequence(0, records)) |
                     mr::Map([keys](std::int64_t number) { return Pair{number % keys, text_of(number % keys)}; });
  const auto sample = p | mr::named("Sample", mr::GenerateSequence(0, 1 + ((keys - 1) / kRecordsPerLookUp))) |
                      mr::Map([](std::int64_t number) { return number * kRecordsPerLookUp; });
  if (options.view == "list") {
    const auto check = [records](std::int64_t index, const mr::ListView<Pair>& list) {
      if (index == 0) scan(list, records);
      const Pair& pair = list.at(static_cast<std::size_t>(index));
      require(pair.value == text_of(pair.key), "an element is damaged");
    };
    sample | mr::ParDo(check).with_side_inputs(pairs | mr::AsList());
  } else if (options.view == "iterable") {
    const auto check = [records](std::int64_t index, const mr::Iterable<Pair>& all) {
      if (index == 0) scan(all, records);
    };
    sample | mr::ParDo(check).with_side_inputs(pairs | mr::AsIterable());
  } else if (options.view == "map") {
    const auto check = [records](std::int64_t key, const mr::MapView<std::int64_t, std::string>& map) {
      if (key == 0) scan(map, records);
      require(map.at(key) == text_of(key) && !map.contains(-1 - key), "a look-up is wrong");
    };
    sample | mr::ParDo(check).with_side_inputs(pairs | mr::AsMap());
  } else if (options.view == "multimap") {
    const auto check = [records, keys](std::int64_t key, const mr::MultimapView<std::int64_t, std::string>& multimap) {
      std::int64_t count = 0;
      for (const std::string& text : multimap.values(key)) count += text == text_of(key) ? 1 : 0;
      require(count == records / keys && multimap.size() == static_cast<std::size_t>(keys), "a group is wrong");
    };
    sample | mr::ParDo(check).with_side_inputs(pairs | mr::AsMultimap());
  } else {
    throw mr::OptionsError("--view must be list, iterable, map or multimap");
  }
}

}  // namespace

int main(int argc, char** argv) { return mr::run_main<Options>(argc, argv, build); }
