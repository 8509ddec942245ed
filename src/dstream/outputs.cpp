#include "millrace/dstream/outputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <utility>

#include "millrace/coders/evolution.h"
#include "millrace/dstream/batch_clock.h"
#include "millrace/transforms/flatten.h"
#include "millrace/transforms/group_by_key.h"
#include "millrace/transforms/map.h"

namespace millrace::detail {
namespace {

/// An output's id is odd. A piece with the even number before it holds the `Description` of that output's elements.
using OutputId = std::uint32_t;
constexpr OutputId kTickId = 0;

/// A hash of which output it is, and its elements' type with the names of the fields.
using Description = std::pair<std::uint64_t, StoredCoder>;

struct OutputPiece {
  OutputId output;
  Bytes element;
};

struct EncodedRdd {
  std::size_t count = 0;
  Bytes elements{};
};

struct WholeBatch {
  Timestamp time;
  std::map<OutputId, EncodedRdd> outputs;
};

struct KnownOutput {
  BatchOutput output;
  std::uint64_t identity;
  Bytes description;
  OutputId id;               ///< Changes with the description, so that one id's elements are all of one form.
  OutputId id_of_version_1;  ///< From a checkpoint of that version, which has no descriptions.
};

/// Checkpoints hold these ids. A new output changes only its namesakes', so that it cannot inherit their elements.
std::vector<KnownOutput> identify(std::vector<BatchOutput> outputs) {
  std::map<std::string, std::size_t> totals;
  for (const BatchOutput& output : outputs) ++totals[output.name];
  std::map<std::string, std::size_t> seen;
  const auto id_of = [](const auto& value) { return static_cast<OutputId>(hash_value(value)) | 1U; };
  std::vector<KnownOutput> identified;
  for (BatchOutput& output : outputs) {
    const std::size_t place = seen[output.name]++;
    const std::uint64_t identity = hash_value(std::tuple(output.name, place, totals[output.name]));
    const std::string description(encoded(Description(identity, StoredCoder::of(output.coder))).bytes());
    const OutputId former_id = id_of(std::tuple(output.name, output.coder.fingerprint(), place, totals[output.name]));
    identified.push_back({std::move(output), identity, Bytes(description), id_of(description), former_id});
  }
  return identified;
}

KV<Unit, WholeBatch> assemble(const KV<Unit, Iterable<OutputPiece>>& pieces, const Window& window) {
  std::map<OutputId, std::pair<std::size_t, std::string>> gathered;
  for (const OutputPiece& piece : pieces.value) {
    auto& [count, elements] = gathered[piece.output];
    ++count;
    elements += piece.element.text();
  }
  gathered.erase(kTickId);
  WholeBatch batch{window.end, {}};
  for (auto& [id, each] : gathered) batch.outputs[id] = {each.first, Bytes(std::move(each.second))};
  return {{}, std::move(batch)};
}

/// It is stateful only so that its one key makes every runner call it serially, and in order.
struct RunOutputs {
  struct State {};
  static constexpr bool kPlacesItsErrors = true;
  static constexpr bool kCompletesOutput = true;

  void process(KV<Unit, WholeBatch>&& element, State&) const {
    WholeBatch& batch = element.value;
    std::vector<OutputId> ids;
    ids.reserve(batch.outputs.size());
    for (const auto& [id, unused] : batch.outputs) ids.push_back(id);
    for (const OutputId id : ids) {
      if (id % 2 == 1 && std::ranges::count(*outputs, id, &KnownOutput::id) == 0) adopt(id, batch);
    }
    for (const KnownOutput& known : *outputs) {
      if (batch.time.time_since_epoch() % known.output.slide == Duration(0))
        run(known.output, batch.time, batch.outputs[known.id]);
    }
  }

  /// Gives the elements that an earlier program left in a checkpoint to their output, in the form that it has now.
  void adopt(OutputId id, WholeBatch& batch) const {
    const EncodedRdd& earlier = batch.outputs[id];
    for (const KnownOutput& known : *outputs) {
      const std::optional<std::string> elements =
          id == known.id_of_version_1 ? earlier.elements.str() : convert(earlier, batch.outputs[id - 1], known);
      if (!elements) continue;
      EncodedRdd& rdd = batch.outputs[known.id];
      rdd = {earlier.count + rdd.count, Bytes(*elements + rdd.elements.str())};
      return;
    }
    throw std::runtime_error(
        "the checkpoint holds a batch for an output that has since been removed, renamed, given a namesake or given "
        "another type. Run the former program and stop it with SIGTERM, or discard the batch with "
        "--drop_state=Outputs");
  }

  /// Empty if the elements are not that output's, or cannot be matched to its type.
  static std::optional<std::string> convert(const EncodedRdd& rdd, const EncodedRdd& descriptions,
                                            const KnownOutput& known) {
    if (descriptions.count == 0) return std::nullopt;
    Decoder in(descriptions.elements.text());
    const auto [identity, coder] = decode<Description>(in);
    if (identity != known.identity) return std::nullopt;
    const Evolution evolution(coder, known.output.coder);
    if (!evolution.is_possible()) return std::nullopt;
    return evolution.convert_all(rdd.elements.text(), rdd.count);
  }

  static void run(const BatchOutput& output, Timestamp time, const EncodedRdd& rdd) {
    try {
      Decoder in(rdd.elements.text());
      output.run(time, rdd.count, in);
    } catch (...) {
      throw std::runtime_error(fmt::format("\"{}\" ({}) failed on the batch of {} ms: {}", output.name,
                                           to_string(output.line), time.time_since_epoch().count(),
                                           current_exception_message()));
    }
  }

  std::shared_ptr<const std::vector<KnownOutput>> outputs;
};

/// Marks an output's elements as its own, and sends their description ahead of them in each batch.
struct TagElements {
  void start_bundle() { described = kNoTime; }

  void process(Bytes&& element, const Window& batch, Output<KV<Unit, OutputPiece>>& out) {
    if (std::exchange(described, batch.end) != batch.end)
      out.emit_at(batch.max_timestamp(), {{}, {id - 1, description}});
    out.emit_at(batch.max_timestamp(), {{}, {id, std::move(element)}});
  }

  OutputId id;
  Bytes description;
  Timestamp described = kNoTime;  ///< The end of the batch that had the description last.
};

PCollection<KV<Unit, OutputPiece>> tag(const PBegin& pipeline, const KnownOutput& known, Duration interval) {
  const auto pieces =
      PCollection<Bytes>(pipeline, known.output.encoded) | ParDo(TagElements{known.id, known.description});
  return known.output.slide != interval ? pieces | IntoBatches(interval) : pieces;
}

}  // namespace

void add_output_step(const PCollection<std::int64_t>& ticks, Duration interval, std::vector<BatchOutput> outputs) {
  const graph::Builder::Scope scope(builder_of(ticks),
                                    {.name = "Outputs", .line = outputs.front().line, .built_in = true});
  const auto identified = std::make_shared<const std::vector<KnownOutput>>(identify(std::move(outputs)));
  PCollectionList pieces(ticks | Map([](std::int64_t) { return KV<Unit, OutputPiece>{{}, {kTickId, {}}}; }));
  for (const KnownOutput& known : *identified) pieces.push_back(tag(ticks.pipeline(), known, interval));
  pieces | Flatten() | named("Gather", GroupByKey()) | named("Assemble", Map(assemble)) | WindowInto(GlobalWindows()) |
      named("Run", ParDo(RunOutputs{identified}).with_stable_input(CheckpointWhen::kAtOnce));
}

}  // namespace millrace::detail
