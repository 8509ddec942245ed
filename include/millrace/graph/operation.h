// The kinds of step, each with the settings and the typed code that only it has.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "millrace/base/retry_policy.h"
#include "millrace/base/time.h"
#include "millrace/graph/source_identity.h"

// The graph only carries a step's typed code. It is defined and run in `stage/`.
namespace millrace::stage {
class AsyncLogic;
class ForeignTransform;
class GroupingLogic;
class KeyedLogic;
class OperatorFactory;
class SourceThrottle;
class ViewLogic;
struct TestStreamScript;
}  // namespace millrace::stage

namespace millrace {

/// When the checkpoint that a step's stable input waits for is taken.
enum class CheckpointWhen : std::uint8_t { kDue, kAtOnce };

}  // namespace millrace

namespace millrace::graph {

/// Tells whether a source's values have changed since a checkpoint. Only digests of one type can be compared.
struct ValuesDigest {
  std::uint64_t type = 0;
  std::uint64_t values = 0;
};

/// Emits the one element from which a source starts.
struct Impulse {
  /// What that source reads. A checkpoint of another source is refused.
  SourceIdentity source{};

  /// Sums up the values of a source that emits what the program holds. It is null for other sources.
  std::function<ValuesDigest()> digest_values{};
};

/// A ParDo with this sends the elements that it fails on to its last output.
struct FailurePolicy {
  std::optional<std::int64_t> limit{};
};

/// What the program has chosen for a ParDo.
struct ParDoOptions {
  std::optional<FailurePolicy> failures{};
  std::optional<RetryPolicy> retries{};
  Duration allowed_skew{};

  /// Set for a step with effects outside the job, which runs only once its input is final.
  std::optional<CheckpointWhen> stable_input{};
};

/// What a runner must know of a ParDo's function. These follow from the function's type.
struct FunctionTraits {
  /// It acts when a bundle starts or ends, so it may keep elements until then.
  bool uses_bundles = false;

  /// It takes a `BundleFinalizer`.
  bool finalizes = false;

  /// It takes the `Pane`, so it may choose among panes.
  bool reads_pane = false;

  /// It takes a `MemoryBudget`, so a share of the memory limit is set aside for it.
  bool takes_budget = false;

  /// It shares memory with the program that runs the job, so no other process can run it.
  bool shares_memory = false;

  /// Its errors say where in its input they are, so the element is left out of them.
  bool places_its_errors = false;

  /// It publishes a sink's output. A checkpoint waits for it to finish what the one before released, however long.
  bool completes_output = false;
};

/// Runs a function on each element.
struct ParDo {
  /// A splittable function's input pairs each element with a restriction, which may or may not have an end.
  enum class Restrictions : std::uint8_t { kNone, kBounded, kUnbounded };

  std::shared_ptr<const stage::OperatorFactory> factory{};

  /// The same object as `factory` if the function keeps state and timers for each key, and otherwise null.
  std::shared_ptr<const stage::KeyedLogic> keyed{};

  /// The same object as `factory` if the function is called asynchronously, and otherwise null.
  std::shared_ptr<const stage::AsyncLogic> async{};

  Restrictions restrictions = Restrictions::kNone;
  FunctionTraits traits{};
  ParDoOptions options{};

  /// If it is set, a splittable function reads no faster than this allows.
  std::shared_ptr<stage::SourceThrottle> throttle{};
};

struct WindowInto {
  /// It changes only the trigger and its settings.
  bool keeps_windows = false;
};

struct GroupByKey {
  std::shared_ptr<const stage::GroupingLogic> grouping{};

  /// The same grouping as a keyed step, for triggers and merging windows. It is null if each window has one pane.
  std::shared_ptr<const stage::KeyedLogic> triggered{};

  /// The library transform whose values it holds, such as "Max". Another's would have one type, but not one meaning.
  std::string combiner{};
};

struct Flatten {};
struct Reshuffle {};

/// Its second output is the elements whose windows have expired.
struct SplitLate {
  /// So is any element whose own time is behind the watermark.
  bool by_timestamp = false;
};

struct TestStream {
  std::shared_ptr<const stage::TestStreamScript> script{};
};

/// Gathers a collection, as a side input or for `Collect`.
struct View {
  std::shared_ptr<const stage::ViewLogic> logic{};

  /// The program reads it after the job.
  bool is_collected = false;
};

/// Stands for work that another of Beam's SDKs does. Only another runner can run it.
struct Foreign {
  std::shared_ptr<const stage::ForeignTransform> transform{};

  /// Its output may never end, whatever its input.
  bool is_unbounded = false;
};

using Operation =
    std::variant<Impulse, ParDo, WindowInto, GroupByKey, Flatten, SplitLate, TestStream, Reshuffle, View, Foreign>;

}  // namespace millrace::graph
