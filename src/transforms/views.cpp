#include "millrace/transforms/views.h"

#include <stdexcept>

namespace millrace::detail {
namespace {

class FunctionViewLogic final : public stage::ViewLogic {
 public:
  explicit FunctionViewLogic(MakeViewBuilder make) : make_(std::move(make)) {}
  std::unique_ptr<stage::ViewBuilder> make_builder() const override { return make_(); }

 private:
  MakeViewBuilder make_;
};

}  // namespace

graph::StepId add_view_step(graph::Builder& builder, graph::CollectionId input, bool collected, MakeViewBuilder make) {
  if (!collected && !builder.graph().collections[input].windowing.is_global()) {
    builder.refuse("a side input must be in the global window; apply WindowInto(GlobalWindows()) first");
  }
  return builder.add_step({.kind = graph::StepKind::kView,
                           .inputs = {input},
                           .logic = std::make_shared<FunctionViewLogic>(std::move(make)),
                           .collected = collected});
}

void throw_missing_key(const std::string& key) { throw std::out_of_range("the side input has no key " + key); }

void throw_duplicate_key(const std::string& key) {
  throw std::invalid_argument("the key " + key + " occurs twice; use AsMultimap, or combine each key's values first");
}

void throw_not_a_singleton(bool is_empty) {
  throw std::invalid_argument(is_empty ? "the collection is empty; give AsSingleton().with_default(value)"
                                       : "the collection has more than one element; use AsList, or combine them first");
}

}  // namespace millrace::detail
