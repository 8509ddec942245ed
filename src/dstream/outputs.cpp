#include "millrace/dstream/outputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <stdexcept>
#include <utility>

#include "dstream/batch_spool.h"
#include "millrace/base/log.h"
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

/// Some of a batch. Its last part has an entry for every id that any part has, and has all the descriptions.
struct BatchPart {
  Timestamp time;
  std::map<OutputId, EncodedRdd> outputs;
  bool has_sequel = false;
};

struct KnownOutput {
  BatchOutput output;
  std::uint64_t identity;
  Bytes description;
  OutputId id;               ///< Changes with the description, so that one id's elements are all of one form.
  OutputId id_of_version_1;  ///< Checkpoints of that version have this id, and no descriptions.
  BatchSpool::Settings spool{};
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

/// Logs only the first warning about an output.
stage::StoredView::Warn warner_of(const BatchOutput& output) {
  return [name = output.name, line = output.line,
          has_warned = std::make_shared<std::atomic<bool>>()](std::string_view cause) {
    if (has_warned->exchange(true)) return;
    log(LogLevel::kWarning,
        PipelineError({.step = name, .source_line = to_string(line), .cause = std::string(cause)}).what());
  };
}

/// Joins a batch's pieces into parts, so that no element that waits for a checkpoint is larger than memory.
struct AssembleParts {
  struct Gathered {
    std::size_t count = 0;
    std::string elements{};
  };

  void process(const KV<Unit, Iterable<OutputPiece>>& pieces, const Window& window,
               Output<KV<Unit, BatchPart>>& out) const {
    std::map<OutputId, Gathered> gathered;
    std::map<OutputId, EncodedRdd> descriptions;
    std::size_t bytes = 0;
    for (const OutputPiece& piece : pieces.value) {
      if (piece.output % 2 == 0) {
        if (piece.output != kTickId) descriptions.try_emplace(piece.output, EncodedRdd{1, piece.element});
        continue;
      }
      if (bytes >= part_bytes) {
        out.emit({{}, take_part(gathered, {window.end, {}, true})});
        bytes = 0;
      }
      Gathered& output = gathered[piece.output];
      ++output.count;
      output.elements += piece.element.text();
      bytes += piece.element.text().size() + 1;
    }
    out.emit({{}, take_part(gathered, {window.end, std::move(descriptions), false})});
  }

  static BatchPart take_part(std::map<OutputId, Gathered>& gathered, BatchPart part) {
    for (auto& [id, output] : gathered) {
      Gathered taken = std::exchange(output, {});
      part.outputs[id] = {taken.count, Bytes(std::move(taken.elements))};
    }
    return part;
  }

  std::size_t part_bytes;
};

/// Its one key makes every runner call it serially, and in order.
struct RunOutputs {
  struct State {
    // A checkpoint may come between two parts of a batch.
    BagState<BatchPart> earlier_parts{"earlier_parts"};
  };

  static constexpr bool kPlacesItsErrors = true;
  static constexpr bool kCompletesOutput = true;

  /// Where some of an output's elements are, and how to bring them into the form that it has now.
  struct Origin {
    OutputId id;
    std::optional<Evolution> evolution{};
  };

  void process(KV<Unit, BatchPart>&& element, State& state) const {
    if (element.value.has_sequel) return state.earlier_parts.add(std::move(element.value));
    const BatchPart& last = element.value;
    std::map<OutputId, std::vector<Origin>> origins;
    for (const auto& [id, unused] : last.outputs) {
      if (id % 2 == 1 && std::ranges::count(*outputs, id, &KnownOutput::id) == 0) adopt(id, last, origins);
    }
    for (const KnownOutput& known : *outputs) {
      if (last.time.time_since_epoch() % known.output.slide != Duration(0)) continue;
      if (last.outputs.contains(known.id)) origins[known.id].push_back({known.id});
      BatchSpool spool(known.spool);
      for (const Origin& origin : origins[known.id]) {
        for (const BatchPart& part : state.earlier_parts.read()) copy_elements(part, origin, spool);
        copy_elements(last, origin, spool);
      }
      run(known.output, last.time, std::move(spool).finish());
    }
    state.earlier_parts.clear();
  }

  static void copy_elements(const BatchPart& part, const Origin& origin, BatchSpool& spool) {
    const auto found = part.outputs.find(origin.id);
    if (found == part.outputs.end()) return;
    const auto& [count, elements] = found->second;
    spool.add(count, origin.evolution ? origin.evolution->convert_all(elements.text(), count) : elements.str());
  }

  /// Finds the output of the elements that an earlier program left in a checkpoint.
  void adopt(OutputId id, const BatchPart& last, std::map<OutputId, std::vector<Origin>>& origins) const {
    for (const KnownOutput& known : *outputs) {
      if (id == known.id_of_version_1) return origins[known.id].push_back({id});
      if (std::optional<Evolution> evolution = find_evolution(id, last, known))
        return origins[known.id].push_back({id, std::move(evolution)});
    }
    throw std::runtime_error(
        "the checkpoint holds a batch for an output that has since been removed, renamed, given a namesake or given "
        "another type. Run the former program and stop it with SIGTERM, or discard the batch with "
        "--drop_state=Outputs");
  }

  /// It is empty if the elements are not that output's, or cannot be matched to its type.
  static std::optional<Evolution> find_evolution(OutputId id, const BatchPart& last, const KnownOutput& known) {
    const auto description = last.outputs.find(id - 1);
    if (description == last.outputs.end()) return std::nullopt;
    Decoder in(description->second.elements.text());
    const auto [identity, coder] = decode<Description>(in);
    if (identity != known.identity) return std::nullopt;
    Evolution evolution(coder, known.output.coder);
    if (!evolution.is_possible()) return std::nullopt;
    return evolution;
  }

  static void run(const BatchOutput& output, Timestamp time, EncodedBatch elements) {
    try {
      output.run(time, std::move(elements));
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

void add_output_step(const PCollection<std::int64_t>& ticks, Duration interval, const BatchLimits& limits,
                     std::vector<BatchOutput> outputs) {
  const graph::Builder::Scope scope(builder_of(ticks),
                                    {.name = "Outputs", .line = outputs.front().line, .built_in = true});
  const auto identified = std::make_shared<std::vector<KnownOutput>>(identify(std::move(outputs)));
  builder_of(ticks).before_run(
      [identified, resident_bytes = limits.resident_bytes()](const graph::Graph&, const graph::RunSettings& run) {
        for (KnownOutput& known : *identified)
          known.spool = {resident_bytes, known.output.element_size, run.temp_location, warner_of(known.output)};
      });
  PCollectionList pieces(ticks | Map([](std::int64_t) { return KV<Unit, OutputPiece>{{}, {kTickId, {}}}; }));
  for (const KnownOutput& known : *identified) pieces.push_back(tag(ticks.pipeline(), known, interval));
  pieces | Flatten() | named("Gather", GroupByKey()) | named("Assemble", ParDo(AssembleParts{limits.part_bytes()})) |
      WindowInto(GlobalWindows()) |
      named("Run", ParDo(RunOutputs{identified}).with_stable_input(CheckpointWhen::kAtOnce));
}

}  // namespace millrace::detail
