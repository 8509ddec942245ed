#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>

#include "millrace/dstream/state_by_key.h"
#include "millrace/dstream/stream_node.h"
#include "millrace/transforms/count.h"
#include "millrace/transforms/join.h"
#include "millrace/transforms/statistics.h"

namespace millrace {

template <class T>
class DStream;

/// The result of `DStream::map_with_failures`.
template <class Out, class In>
struct StreamWithFailures {
  DStream<Out> output;
  DStream<Failure<In>> failures;
};

/// A stream in micro-batches, with Spark Streaming's operations. Those by key need elements of `KV<K, V>`. Copies are
/// the same stream.
template <class T>
class DStream {
 public:
  using Element = T;

  explicit DStream(std::shared_ptr<detail::StreamNode> node) : node_(std::move(node)) {}

  /// Names the operation that gave this stream. A checkpoint finds state by that name.
  DStream named(std::string name) const {
    node_->set_name(std::move(name));
    return *this;
  }

  /// The time between its batches.
  Duration slide_duration() const { return node_->slide; }

  /// Each batch is a fixed window.
  PCollection<T> to_pcollection() const { return {node_->context->pipeline(), node_->collection()}; }

  // Element by element. These keep the source's order.

  /// Gives what `fn` returns for each element.
  template <class Fn>
  auto map(Fn fn, SourceLine line = SourceLine::current()) const {
    return through("Map", line, Map(std::move(fn)));
  }

  /// As `map`, but an element on which `fn` throws goes to a second stream, which must lead to an output. With more
  /// than `limit` of them, the job fails.
  template <class Fn>
  auto map_with_failures(Fn fn, std::optional<std::int64_t> limit = {}, SourceLine line = SourceLine::current()) const {
    const auto failed = std::make_shared<graph::CollectionId>();
    const auto output =
        derive("Map", line, [failed, step = Map(std::move(fn)).with_failures(limit)](const PCollection<T>& input) {
          const auto [results, failures] = step.expand(input);
          detail::require_reader(builder_of(input), *failed = failures.id());
          return results;
        });
    const auto add = [failed, node = output.node_](const graph::Application&) {
      node->collection();
      return *failed;
    };
    return StreamWithFailures<typename decltype(output)::Element, T>{
        output,
        DStream<Failure<T>>(std::make_shared<detail::StreamNode>(node_->context, node_->slide, "Failures", line, add))};
  }

  /// `fn` returns a range or an optional, or emits through an `Output<U>&`.
  template <class Fn>
  auto flat_map(Fn fn, SourceLine line = SourceLine::current()) const {
    return through("FlatMap", line, FlatMap(std::move(fn)));
  }

  /// Gives the elements for which `keep` returns true.
  template <class Fn>
  DStream filter(Fn keep, SourceLine line = SourceLine::current()) const {
    return through("Filter", line, Filter(std::move(keep)));
  }

  /// Replaces each pair's value by what `fn` returns for it.
  template <class Fn>
  auto map_values(Fn fn, SourceLine line = SourceLine::current()) const {
    return through("MapValues", line, MapValues(std::move(fn)));
  }

  /// Of a stream of optionals, the values.
  auto drop_empty(SourceLine line = SourceLine::current()) const {
    static_assert(detail::kIsInstanceOf<T, std::optional>, "drop_empty needs a stream of std::optional.");
    return through("DropEmpty", line, FlatMap([](T element) { return element; }));
  }

  // Batch by batch.

  /// As `flat_map`, but `fn` takes a `std::vector<T>` of some of one batch's elements.
  template <class Fn>
  auto map_partitions(Fn fn, SourceLine line = SourceLine::current()) const {
    return derive("MapPartitions", line, [fn = std::move(fn)](const PCollection<T>& input) {
      // Later operations go by an element's batch, and not by its time within that.
      return input | millrace::named("BatchElements", ParDo([] { return detail::MakePartitions<T>(); })) | FlatMap(fn);
    });
  }

  /// `fn` takes a `PCollection<T>` and returns another, to which it may have applied any transforms but windowing.
  template <class Fn>
  auto transform(Fn fn, SourceLine line = SourceLine::current()) const {
    return derive("Transform", line, [fn = std::move(fn)](const PCollection<T>& input) {
      auto output = fn(input);
      detail::require_batch_windows(builder_of(input), input.windowing(), output.windowing());
      return output;
    });
  }

  /// Gives the elements of both streams in each batch.
  DStream union_with(const DStream& other, SourceLine line = SourceLine::current()) const {
    const auto merge = [](const PCollection<T>& left, const PCollection<T>& right) {
      return Flatten::expand(PCollectionList<T>(left, right));
    };
    return derive("Union", line, merge, other);
  }

  /// One number in every batch, which is 0 for an empty one.
  DStream<std::int64_t> count(SourceLine line = SourceLine::current()) const {
    return derive("Count", line, [context = node_->context, slide = node_->slide](const PCollection<T>& input) {
      return PCollectionList(input | Map([](const T&) { return std::int64_t{1}; }), context->zeros(slide)) | Flatten() |
             Sum::globally().without_defaults();
    });
  }

  /// One element in each batch that has any. Here and below, `fn` is associative and commutative.
  template <class Fn>
  DStream reduce(Fn fn, SourceLine line = SourceLine::current()) const {
    return through("Reduce", line, Combine::globally(std::move(fn)).without_defaults());
  }

  /// Pairs each distinct element with how often it occurs in its batch.
  auto count_by_value(SourceLine line = SourceLine::current()) const {
    return through("CountByValue", line, Count::per_element());
  }

  /// Reduces each key's values in each batch to one.
  template <class Fn>
  DStream reduce_by_key(Fn fn, SourceLine line = SourceLine::current()) const {
    return through("ReduceByKey", line, Combine::per_key(std::move(fn)));
  }

  /// `KV<K, Iterable<V>>`.
  auto group_by_key(SourceLine line = SourceLine::current()) const { return through("GroupByKey", line, GroupByKey()); }

  /// `KV<K, std::tuple<Iterable<V>, Iterable<W>>>`.
  template <class Pair>
  auto cogroup(const DStream<Pair>& other, SourceLine line = SourceLine::current()) const {
    return beside("Cogroup", line, other, CoGroupByKey());
  }

  /// `KV<K, std::pair<V, W>>`. In the outer joins, a side that may be missing is optional.
  template <class Pair>
  auto join(const DStream<Pair>& other, SourceLine line = SourceLine::current()) const {
    return beside("Join", line, other, Join::inner());
  }
  template <class Pair>
  auto left_outer_join(const DStream<Pair>& other, SourceLine line = SourceLine::current()) const {
    return beside("LeftOuterJoin", line, other, Join::left_outer());
  }
  template <class Pair>
  auto right_outer_join(const DStream<Pair>& other, SourceLine line = SourceLine::current()) const {
    return beside("RightOuterJoin", line, other, Join::right_outer());
  }
  template <class Pair>
  auto full_outer_join(const DStream<Pair>& other, SourceLine line = SourceLine::current()) const {
    return beside("FullOuterJoin", line, other, Join::full_outer());
  }

  // Across batches. A length and a slide are multiples of this stream's interval, which is the default slide.

  /// Every `slide`, a batch of the last `length`'s elements.
  DStream window(Duration length, std::optional<Duration> slide = {}, SourceLine line = SourceLine::current()) const {
    return windowed("Window", line, length, slide, [](const PCollection<T>& input) { return input; }, std::identity());
  }

  /// Every `slide`, gives the number of elements in the last `length`.
  DStream<std::int64_t> count_by_window(Duration length, std::optional<Duration> slide = {},
                                        SourceLine line = SourceLine::current()) const {
    const auto sum = [context = node_->context, every = slide.value_or(node_->slide)](const auto& counts) {
      return PCollectionList(counts, context->zeros(every)) | Flatten() |
             millrace::named("InWindow", Sum::globally().without_defaults());
    };
    return windowed("CountByWindow", line, length, slide, applying("InBatch", Count::globally().without_defaults()),
                    sum);
  }

  /// Every `slide`, reduces the elements of the last `length` to one.
  template <class Fn>
  DStream reduce_by_window(Fn fn, Duration length, std::optional<Duration> slide = {},
                           SourceLine line = SourceLine::current()) const {
    const auto combine = Combine::globally(std::move(fn)).without_defaults();
    return windowed("ReduceByWindow", line, length, slide, applying("InBatch", combine), applying("InWindow", combine));
  }

  /// Each batch is reduced first, so a window costs its keys times its batches.
  template <class Fn>
  DStream reduce_by_key_and_window(Fn fn, Duration length, std::optional<Duration> slide = {},
                                   SourceLine line = SourceLine::current()) const {
    const auto combine = Combine::per_key(std::move(fn));
    return windowed("ReduceByKeyAndWindow", line, length, slide, applying("InBatch", combine),
                    applying("InWindow", combine));
  }

  /// In every batch, calls `fn(const std::vector<V>& values, std::optional<S> state)` for each key that has values or
  /// state, and emits the `KV<K, S>` that it returns. An empty optional removes the key.
  template <class State = void, class Fn, class Pair = T, class S = detail::StateType<State, Fn, 1>>
  auto update_state_by_key(Fn fn, std::type_identity_t<InitialState<typename Pair::Key, S>> initial_state = {},
                           SourceLine line = SourceLine::current()) const {
    using Rule = detail::UpdateRule<typename Pair::Key, typename Pair::Value, S, Fn>;
    return stateful("UpdateStateByKey", line, std::move(initial_state), Rule{std::move(fn)});
  }

  /// Calls `fn(const K& key, const std::optional<V>& value, KeyedState<S>& state)` for each element, and emits what it
  /// returns. Keys with no elements cost nothing.
  template <class State = void, class Fn, class Pair = T, class S = detail::StateType<State, Fn, 2>>
  auto map_with_state(Fn fn, std::type_identity_t<StateOptions<typename Pair::Key, S>> options = {},
                      SourceLine line = SourceLine::current()) const {
    using Rule = detail::MapRule<typename Pair::Key, typename Pair::Value, S, Fn>;
    return stateful("MapWithState", line, std::move(options.initial_state), Rule{std::move(fn), options.timeout});
  }

  // Outputs. They run one at a time: batch after batch, empty ones too, and within one in the order declared. With a
  // checkpoint folder, a batch that is repeated after a crash has the same time and the same elements.

  /// `fn` takes a `const Rdd<T>&`. It is never copied, so it may own a connection.
  template <class Fn>
  void foreach_rdd(Fn fn, SourceLine line = SourceLine::current()) const {
    static_assert(std::is_invocable_v<Fn&, const Rdd<T>&>, "foreach_rdd: the function must take (const Rdd<T>&).");
    output("ForeachRdd", line, std::move(fn), std::identity(), detail::may_be_collected<T>);
  }

  /// The first elements of each batch, to standard output.
  void print(std::size_t most = 10, SourceLine line = SourceLine::current()) const {
    const auto print_first = [most](const Rdd<std::string>& lines) { detail::print_batch(lines, most); };
    output("Print", line, print_first, applying("Show", ParDo(detail::ShowFirst<T>{most})));
  }

  /// For each batch, a folder `PREFIX-MILLISECONDS[.SUFFIX]` with its lines in `part-00000`, and then `_SUCCESS`. If an
  /// earlier job has saved a batch of the same time, the lines go in the next part.
  void save_as_text_files(const std::string& prefix, const std::string& suffix = "",
                          SourceLine line = SourceLine::current()) const {
    static_assert(std::is_same_v<T, std::string> || std::is_same_v<T, Bytes>,
                  "save_as_text_files needs a stream of std::string or Bytes. Format each element with map first.");
    const detail::BatchFolders folders(prefix, suffix);
    const auto save = [folders](const Rdd<std::string>& lines) { folders.save(lines); };
    output("SaveAsTextFiles", line, save, [&](const PCollection<T>& input) {
      folders.claim(builder_of(input));
      return input | Map(detail::shown<T>);
    });
  }

 private:
  template <class>
  friend class DStream;

  template <class Transform>
  static auto applying(const char* name, Transform step) {
    return [name, step = std::move(step)](const auto& input) { return input.apply(name, step); };
  }

  /// The stream that `expand` makes of this one's collection and the others'.
  template <class Expand, class... Others>
  auto derive(std::string_view kind, SourceLine line, Expand expand, const Others&... others) const {
    using Result = decltype(expand(to_pcollection(), others.to_pcollection()...));
    const auto add = [self = *this, expand = std::move(expand), others...](const graph::Application& application) {
      const std::tuple<PCollection<T>, PCollection<typename Others::Element>...> inputs{self.to_pcollection(),
                                                                                        others.to_pcollection()...};
      const graph::Builder::Scope scope(builder_of(inputs), application);
      (self.node_->require_same_batches(*others.node_), ...);
      return std::apply(expand, inputs).id();
    };
    return DStream<typename Result::Element>(
        std::make_shared<detail::StreamNode>(node_->context, node_->slide, kind, line, add));
  }

  template <class Transform>
  auto through(std::string_view kind, SourceLine line, Transform step) const {
    return derive(kind, line, [step = std::move(step)](const PCollection<T>& input) { return step.expand(input); });
  }

  template <class Pair, class Transform>
  auto beside(std::string_view kind, SourceLine line, const DStream<Pair>& other, Transform step) const {
    const auto pair_up = [step = std::move(step)](const PCollection<T>& left, const PCollection<Pair>& right) {
      return step.expand(std::tuple(left, right));
    };
    return derive(kind, line, pair_up, other);
  }

  template <class Before, class After>
  auto windowed(std::string_view kind, SourceLine line, Duration length, std::optional<Duration> slide,
                const Before& before, const After& after) const {
    const Duration every = slide.value_or(node_->slide);
    auto stream = derive(kind, line, [=, interval = node_->slide](const PCollection<T>& input) {
      detail::require_whole_batches(builder_of(input), length, every, interval);
      const auto parts = before(input);
      using Copy = detail::CopyToWindows<typename decltype(parts)::Element>;
      return after(parts | millrace::named("Copy", ParDo(Copy{length, every})) | IntoBatches(every));
    });
    stream.node_->slide = every;
    return stream;
  }

  template <class Initial, class Rule>
  auto stateful(std::string_view kind, SourceLine line, Initial initial, Rule rule) const {
    return derive(
        kind, line,
        [context = node_->context, slide = node_->slide, initial = std::move(initial), rule = std::move(rule)](
            const PCollection<T>& pairs) { return detail::keep_state_by_key(*context, pairs, slide, initial, rule); });
  }

  template <class Fn, class Prepare>
  void output(std::string_view kind, SourceLine line, Fn fn, const Prepare& prepare, bool may_collect = false) const {
    const PCollection<T> input = to_pcollection();
    const graph::Builder::Scope scope(builder_of(input), LibraryTransform(kind, line).application());
    const auto& prepared = prepare(input);
    using Prepared = typename std::remove_cvref_t<decltype(prepared)>::Element;
    if constexpr (detail::require_coder<Prepared>()) {
      detail::EncodeEach<Prepared> encode{};
      if (may_collect) {
        encode.gauge = node_->context->limits()->add_gauge(builder_of(input), node_->slide,
                                                           "collect() and foreach_partition() need a whole batch",
                                                           "use foreach() in their place throughout the program");
      }
      node_->context->add_output(
          {node_->application.name + "/" + std::string(kind), coder_tree<Prepared>(), sizeof(Prepared), line,
           node_->slide, (prepared | millrace::named("Encode", ParDo(std::move(encode)))).id(),
           [fn = std::make_shared<Fn>(std::move(fn))](Timestamp time, detail::EncodedBatch batch) {
             const Rdd<Prepared> rdd = detail::decode_rdd<Prepared>(time, std::move(batch));
             (*fn)(rdd);
           }});
    }
  }

  std::shared_ptr<detail::StreamNode> node_;
};

}  // namespace millrace
