#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "millrace/dstream/rdd.h"
#include "millrace/transforms/par_do.h"

// A context's outputs run in one serial step, to which each stream's elements travel encoded.
namespace millrace::detail {

struct BatchOutput {
  using Run = std::function<void(Timestamp time, std::size_t count, Decoder& elements)>;

  std::string name;
  CoderTree coder;  ///< Of the elements.
  SourceLine line;
  Duration slide;
  graph::CollectionId encoded;  ///< Of `Bytes`.
  Run run;
};

/// Adds that step. `ticks` has an element in every batch.
void add_output_step(const PCollection<std::int64_t>& ticks, Duration interval, std::vector<BatchOutput> outputs);

template <class T>
struct EncodeEach {
  void process(const T& element, Output<Bytes>& out) {
    encoder.clear();
    millrace::encode(element, encoder);
    out.emit(encoder.bytes());
  }

  Encoder encoder{};
};

template <class T>
Rdd<T> decode_rdd(Timestamp time, std::size_t count, Decoder& in) {
  std::vector<T> elements;
  elements.reserve(count);
  while (elements.size() < count) elements.push_back(millrace::decode<T>(in));
  return {time, std::move(elements)};
}

/// Text as it is, and anything else as error messages show it.
template <class T>
std::string shown(const T& element) {
  if constexpr (std::is_same_v<T, std::string>) return element;
  else if constexpr (std::is_same_v<T, Bytes>) return element.str();
  else return printed(element);
}

/// Shows only as many of a bundle's elements as `print` could need.
template <class T>
struct ShowFirst {
  void start_bundle() { seen.clear(); }

  void process(const T& element, const Window& batch, Output<std::string>& out) {
    if (seen[batch.end]++ <= most) out.emit(shown(element));
  }

  std::size_t most;
  std::map<Timestamp, std::size_t> seen{};
};

void print_batch(const Rdd<std::string>& lines, std::size_t most);

/// Saves each batch's lines in a folder of its own. Copies are the same output.
class BatchFolders {
 public:
  BatchFolders(std::string prefix, const std::string& suffix);

  /// Refuses a prefix that cannot be written to, or that another step has.
  void claim(graph::Builder& builder) const;

  /// An earlier job may have saved a batch of the same time. Its part is kept, and this one takes the next number.
  void save(const Rdd<std::string>& lines) const;

 private:
  /// Set before any step runs.
  struct Job {
    std::uint64_t id = 0;
    bool may_repeat = false;  ///< A crash may have come after a batch was saved, and before a checkpoint recorded that.
  };

  std::string prefix_;
  std::string suffix_;
  std::shared_ptr<Job> job_ = std::make_shared<Job>();
};

}  // namespace millrace::detail
