#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "millrace/dstream/batch_limits.h"
#include "millrace/dstream/rdd.h"
#include "millrace/transforms/par_do.h"

// A context's outputs run in one serial step, to which each stream's elements travel encoded.
namespace millrace::detail {

/// One output's elements in one batch. They are either in `pieces` or in `stored`.
struct EncodedBatch {
  struct Piece {
    std::size_t count;
    std::string elements;
  };

  std::size_t count = 0;
  std::deque<Piece> pieces{};
  std::shared_ptr<const stage::StoredView> stored{};
};

struct BatchOutput {
  using Run = std::function<void(Timestamp time, EncodedBatch elements)>;

  std::string name;
  CoderTree coder;           ///< The coder of the elements.
  std::size_t element_size;  ///< What an element takes in a vector, without what it owns.
  SourceLine line;
  Duration slide;
  graph::CollectionId encoded;  ///< Its elements are `Bytes`.
  Run run;
};

/// Adds that step. `ticks` has an element in every batch.
void add_output_step(const PCollection<std::int64_t>& ticks, Duration interval, const BatchLimits& limits,
                     std::vector<BatchOutput> outputs);

template <class T>
struct EncodeEach {
  void process(const T& element, const Window& batch, Output<Bytes>& out) {
    encoder.clear();
    millrace::encode(element, encoder);
    out.emit(encoder.bytes());
    if (gauge) measure(sizeof(T) + detail::heap_size(element), batch.end);
  }

  /// All workers share the gauge, so it is told of many elements at once.
  void measure(std::size_t bytes, Timestamp batch_end) {
    constexpr std::size_t kReportedBytes = std::size_t{16} << 10U;
    BatchGauge::Size& size = unreported[batch_end];
    ++size.rows;
    size.bytes += bytes;
    unreported_bytes += bytes;
    if (unreported_bytes < kReportedBytes) return;
    for (const auto& [end, each] : unreported) gauge->add(end, each);
    unreported.clear();
    unreported_bytes = 0;
  }

  std::shared_ptr<BatchGauge> gauge;  ///< It is null unless the output may take a batch as one vector.
  Encoder encoder{};
  std::map<Timestamp, BatchGauge::Size> unreported{};
  std::size_t unreported_bytes = 0;
};

template <class T>
Rdd<T> decode_rdd(Timestamp time, EncodedBatch batch) {
  if (batch.stored) return {time, std::move(batch.stored), std::in_place};
  std::vector<T> elements;
  elements.reserve(batch.count);
  for (; !batch.pieces.empty(); batch.pieces.pop_front()) {
    Decoder in(batch.pieces.front().elements);
    for (std::size_t left = batch.pieces.front().count; left > 0; --left) elements.push_back(millrace::decode<T>(in));
  }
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
