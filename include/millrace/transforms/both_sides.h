#pragma once

#include <cstddef>
#include <tuple>
#include <utility>
#include <variant>

#include "millrace/transforms/co_grouping.h"
#include "millrace/transforms/flatten.h"
#include "millrace/transforms/pairs.h"
#include "millrace/transforms/par_do.h"
#include "millrace/transforms/window.h"

// What the transforms that go by their elements' own times have in common.
namespace millrace::detail {

/// They keep state for as long as times demand, which a window's end would cut short.
void require_global_window(const graph::Builder& builder, graph::CollectionId input);

/// Refuses a span that is so long that adding it to a time could overflow.
void require_sane_span(const graph::Builder& builder, Duration span);

/// Both inputs of a join as one collection, whose values' indexes say which side each is from.
template <class K, class A, class B>
PCollection<KV<K, std::variant<A, B>>> both_sides(const PCollection<KV<K, A>>& left,
                                                  const PCollection<KV<K, B>>& right) {
  using Either = std::variant<A, B>;
  require_same_pipeline(left.pipeline(), right.pipeline());
  require_global_window(builder_of(left), left.id());
  require_global_window(builder_of(right), right.id());
  // One side may come from a grouping with a trigger, which says nothing about the join's results.
  const auto plain = WindowInto().triggering(DefaultTrigger()).discarding();
  const auto lefts =
      left | named("Left", MapValues([](A&& value) { return Either(std::in_place_index<0>, std::move(value)); }));
  const auto rights =
      right | named("Right", MapValues([](B&& value) { return Either(std::in_place_index<1>, std::move(value)); }));
  return PCollectionList<KV<K, Either>>{lefts | named("LeftPanes", plain), rights | named("RightPanes", plain)} |
         Flatten();
}

}  // namespace millrace::detail
