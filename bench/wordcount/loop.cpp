// Word count as one would write it by hand: two threads, each with half the file and a table of its own. It tokenizes
// whole blocks, and makes a string only for a new word.
//
// Usage: wordcount_loop millrace|abseil INPUT OUTPUT, where the first names the hash table.
#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>
#include <fmt/os.h>
#include <millrace/base/words.h>
#include <millrace/stage/key_table.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>
#include <string>
#include <thread>

namespace {

class MillraceTable {
 public:
  void add(std::string_view word, std::int64_t count) {
    const std::uint64_t hash = millrace::detail::hash_bytes(word);
    auto* entry = table_.find(word, hash);
    if (entry == nullptr) entry = &table_.insert(std::string(word), 0, hash);
    entry->value += count;
  }
  const auto& entries() const { return table_.entries(); }

 private:
  millrace::stage::KeyTable<std::string, std::int64_t> table_;
};

class AbseilTable {
 public:
  void add(std::string_view word, std::int64_t count) { table_[word] += count; }
  const auto& entries() const { return table_; }

 private:
  absl::flat_hash_map<std::string, std::int64_t> table_;
};

/// `begin` and `end` are the starts of lines.
template <class Table>
void count_range(const char* path, std::size_t begin, std::size_t end, Table& table) {
  constexpr std::size_t kBlockBytes = std::size_t{128} << 10U;
  std::ifstream file(path, std::ios::binary);
  file.seekg(static_cast<std::streamoff>(begin));
  std::string block;
  while (begin < end) {
    const std::size_t kept = block.size();
    const std::size_t wanted = std::min(kBlockBytes, end - begin);
    block.resize(kept + wanted);
    file.read(block.data() + kept, static_cast<std::streamsize>(wanted));
    begin += wanted;
    const std::size_t whole_lines = begin == end ? block.size() : block.rfind('\n') + 1;
    for (const std::string_view word : millrace::words({block.data(), whole_lines})) table.add(word, 1);
    block.erase(0, whole_lines);
  }
}

template <class Table>
void count_words(const char* input, const char* output) {
  const std::size_t size = std::filesystem::file_size(input);
  std::ifstream file(input, std::ios::binary);
  std::string straddling;
  std::getline(file.seekg(static_cast<std::streamoff>(size / 2)), straddling);
  const std::size_t middle = std::min((size / 2) + straddling.size() + 1, size);

  Table second;
  std::thread other([&] {
    Table own;  // On its thread's stack, away from the other's cache lines.
    count_range(input, middle, size, own);
    second = std::move(own);
  });
  Table first;
  count_range(input, 0, middle, first);
  other.join();

  for (const auto& [word, count] : second.entries()) first.add(word, count);
  auto out = fmt::output_file(output);
  for (const auto& [word, count] : first.entries()) out.print("{}: {}\n", word, count);
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): ending there is this program's error report.
  const std::span arguments(argv, static_cast<std::size_t>(argc));
  if (arguments.size() != 4) return 2;
  const bool abseil = std::string_view(arguments[1]) == "abseil";
  (abseil ? count_words<AbseilTable> : count_words<MillraceTable>)(arguments[2], arguments[3]);
}
