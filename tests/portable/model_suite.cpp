// Runs the model cases that it is given as one job, on any runner. With none, it lists them as JSON lines.
#include <fmt/ranges.h>

#include <algorithm>

#include "portable/model_cases.h"

namespace millrace::test {
namespace {

struct Options {
  std::vector<std::string> names;
  void declare(Flags& flags) { flags.add("case", names, "A case to run"); }
};

void run(const PipelineOptions& options) {
  std::vector<ModelCase> cases = bounded_cases();
  std::ranges::move(unbounded_cases(), std::back_inserter(cases));
  const std::vector<std::string>& names = options.as<Options>().names;
  if (names.empty()) {
    for (const ModelCase& each : cases) {
      fmt::print(R"({{"name": {:?}, "feature": {:?}, "kind": {}, "limits": {}}})"
                 "\n",
                 each.name, each.feature, static_cast<int>(each.kind), each.limits);
    }
    return;
  }
  std::erase_if(cases, [&names](const ModelCase& each) { return std::ranges::count(names, each.name) == 0; });
  if (cases.size() != names.size()) throw OptionsError("a case is unknown");

  TestPipeline p(options);
  struct Whole {
    PDone expand(const PBegin& begin) const {
      build(begin);
      return {};
    }
    void (*build)(const PBegin&);
  };
  for (const ModelCase& each : cases) p.apply(each.name, Whole{each.build});
  const PipelineResult result = p.run();
  for (const ModelCase& each : cases) {
    if (each.check != nullptr) each.check(result);
  }
}

}  // namespace
}  // namespace millrace::test

int main(int argc, char** argv) {
  try {
    millrace::test::run(millrace::PipelineOptions::from_args<millrace::test::Options>(argc, argv));
  } catch (const std::exception& error) {
    millrace::log(millrace::LogLevel::kError, error.what());
    return 1;
  }
}
