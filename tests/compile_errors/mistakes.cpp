// Common mistakes. Most go on with the pipeline, since that must bring no further errors.
#include <millrace/millrace.h>

#include <memory>
#include <string>
#include <unordered_set>

namespace mr = millrace;

class Opaque {
  [[maybe_unused]] int hidden_ = 0;
};

struct HoldsView {
  std::string_view text;
};

struct ReturnsAccumulator {
  int create_accumulator();
  int add_input(int sum, int input);
  void merge(int& sum, int other);
  int extract_output(int sum);
};

struct SetupWithParameter {
  void setup(int);
  void process(int);
};

template <class In>
struct Stateful {
  struct State {
    mr::EventTimer timer{"timer"};
  };
  void process(const In&, State&);
  void on_timer(int key, State&);
};

void build([[maybe_unused]] mr::Pipeline& p, [[maybe_unused]] const mr::PCollection<std::string>& words,
           [[maybe_unused]] const mr::PCollection<int>& numbers) {
#ifdef MapOfWrongType  // Map: the function must take one element
  words | mr::Map([](int x) { return x; }) | mr::Count::per_element() | mr::Collect();
#endif
#ifdef MapWithOutput  // To emit several, use FlatMap
  words.apply("Split", mr::Map([](const std::string&, mr::Output<int>&) {})).apply("Sum", mr::Sum::globally());
#endif
#ifdef MapWithoutResult  // The function must return a value
  const mr::PCollection<int> result = words | mr::Map([](const std::string&) {});
#endif
#ifdef MapThatTruncates  // narrower than the element
  p | mr::GenerateSequence(0, 10) | mr::Map([](int x) { return x; }) | mr::Collect();
#endif
#ifdef MapThatChangesItsInput  // as (const In&)
  words | mr::Map([](std::string& word) { return word += "s"; });
#endif
#ifdef FlatMapWithAutoOutput  // with T spelt out
  words | mr::FlatMap([](const auto& word, auto& out) { out.emit(word); }) | mr::Distinct();
#endif
#ifdef FlatMapOfOneValue  // To return one value, a string included, use Map
  words | mr::FlatMap([](const std::string& word) { return word; });
#endif
#ifdef FilterWithoutBool  // and return a bool
  words | mr::Filter([](const std::string& word) { return word; });
#endif
#ifdef DoFnWithoutProcess  // a DoFn needs one process
  words | mr::ParDo(Opaque{});
#endif
#ifdef DoFnWithWrongSetup  // take no parameters
  numbers | mr::ParDo(SetupWithParameter{});
#endif
#ifdef UndeclaredSideInput  // declare them with with_side_inputs
  words | mr::Map([](const std::string&, const std::vector<int>& all) { return all.size(); });
#endif
#ifdef SideInputByValue  // in order and by const reference
  words | mr::Map([](const std::string&, std::vector<int> all) {
            return all.size();
          }).with_side_inputs(numbers | mr::AsList());
#endif
#ifdef UndeclaredTags  // needs .with_output_tags
  words | mr::ParDo([](const std::string&, mr::MultiOutput&) {});
#endif
#ifdef FunctionThatCannotBeCopied  // Pass ParDo a factory
  numbers | mr::Map([owned = std::make_unique<int>(1)](int x) { return x + *owned; });
#endif
#ifdef BareLambda  // Wrap a function in Map
  words | [](const std::string& word) { return word.size(); } | mr::Sum::globally();
#endif
#ifdef GroupByKeyOfNonPairs  // Give each element a key first
  words | mr::GroupByKey() | mr::Keys() | mr::TextIO::write("out");
#endif
#ifdef SumPerKeyOfNonPairs  // Give each element a key first
  numbers | mr::Sum::per_key() | mr::Values();
#endif
#ifdef MapValuesOfNonPairs  // Give each element a key first
  numbers | mr::MapValues([](int x) { return x; });
#endif
#ifdef ValueWithoutCoder  // This type has no coder
  numbers | mr::Map([](int x) { return mr::KV<int, std::vector<Opaque>>{x, {}}; }) | mr::GroupByKey() | mr::Keys();
#endif
#ifdef DoubleAsKey  // is not deterministic
  numbers | mr::WithKeys([](int x) { return x * 0.5; }) | mr::GroupByKey() | mr::Keys();
#endif
#ifdef UnorderedKey  // is not deterministic
  numbers | mr::Map([](int x) { return std::unordered_set{x}; }) | mr::Count::per_element();
#endif
#ifdef ViewAsElement  // An element must own its data
  words | mr::FlatMap([](const std::string& word, mr::Output<std::string_view>& out) { out.emit(word); });
#endif
#ifdef ViewWithinElement  // An element must own its data
  words | mr::Map([](const std::string& word) { return HoldsView{word}; }) | mr::Collect();
#endif
#ifdef CombineFnThatReturnsItsAccumulator  // void add_input(Acc&, const In&)
  numbers | mr::Combine::globally(ReturnsAccumulator{});
#endif
#ifdef JoinOnUnlikeKeys  // the same key type
  std::tuple(words | mr::Count::per_element(), numbers | mr::Count::per_element()) | mr::Join::inner() | mr::Keys();
#endif
#ifdef StateWithoutKeys  // Give each element a key first
  numbers | mr::ParDo(Stateful<int>{});
#endif
#ifdef StateWithFailures  // changes to state would stay
  numbers | mr::Count::per_element() | mr::ParDo(Stateful<mr::KV<int, std::int64_t>>{}).with_failures();
#endif
#ifdef TimerWithoutKey  // take the key first
  words | mr::Count::per_element() | mr::ParDo(Stateful<mr::KV<std::string, std::int64_t>>{});
#endif
#ifdef AsyncCallWithNoResult  // takes a Completion<T>
  numbers | mr::AsyncMap([](const int&) {}) | mr::Collect();
#endif
#ifdef TimeOrderWithoutState  // in_time_order() needs a DoFn
  numbers | mr::ParDo([](int) {}).in_time_order();
#endif
#ifdef WriteOfNonText  // Format each element with Map first
  numbers | mr::TextIO::write("out");
#endif
}
