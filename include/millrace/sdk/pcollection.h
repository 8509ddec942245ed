#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "millrace/base/erased.h"
#include "millrace/coders/element_type.h"
#include "millrace/sdk/apply.h"
#include "millrace/sdk/requirements.h"

namespace millrace {

/// The start of a pipeline, to which sources are applied.
class PBegin : public detail::Appliable<PBegin> {
 public:
  explicit PBegin(std::shared_ptr<graph::Builder> builder) : builder_(std::move(builder)) {}

  friend graph::Builder& builder_of(const PBegin& begin) { return *begin.builder_; }

 private:
  std::shared_ptr<graph::Builder> builder_;
};

/// The result of a transform that has no output.
struct PDone {};

/// A handle on the elements that some step will produce.
template <class T>
class PCollection : public detail::Appliable<PCollection<T>> {
 public:
  using Element = T;

  PCollection(PBegin pipeline, graph::CollectionId id) : pipeline_(std::move(pipeline)), id_(id) {}

  /// For a composite that needs a source of its own.
  const PBegin& pipeline() const { return pipeline_; }
  graph::CollectionId id() const { return id_; }
  graph::Windowing windowing() const { return builder_of(pipeline_).graph().collections[id_].windowing; }
  bool is_unbounded() const { return builder_of(pipeline_).graph().collections[id_].unbounded; }

 private:
  PBegin pipeline_;
  graph::CollectionId id_;
};

/// For a library transform: the builder of the graph that its input is in.
template <class T>
graph::Builder& builder_of(const PCollection<T>& collection) {
  return builder_of(collection.pipeline());
}

/// The same, for a tuple of collections.
template <class First, class... Rest>
graph::Builder& builder_of(const std::tuple<PCollection<First>, PCollection<Rest>...>& collections) {
  return builder_of(std::get<0>(collections));
}

namespace detail {

/// Refuses the transform being applied to `pipeline` if `other` is another one.
void require_same_pipeline(const PBegin& pipeline, const PBegin& other);

/// Adds a step that has one output.
template <class Out>
PCollection<Out> add_step(const PBegin& pipeline, graph::Step step, const graph::Windowing* windowing = nullptr) {
  graph::Builder& builder = builder_of(pipeline);
  return {pipeline, builder.add_output(builder.add_step(std::move(step)), element_type<Out>(), windowing)};
}

}  // namespace detail

/// Collections of one type: the input of Flatten, and the output of Partition.
template <class T>
class PCollectionList : public detail::Appliable<PCollectionList<T>> {
 public:
  /// An empty list, to `push_back` onto.
  explicit PCollectionList(PBegin pipeline) : pipeline_(std::move(pipeline)) {}

  template <std::same_as<T>... Ts>
  PCollectionList(const PCollection<T>& first, const PCollection<Ts>&... rest)
      : pipeline_(first.pipeline()), collections_{first, rest...} {}

  void push_back(PCollection<T> collection) { collections_.push_back(std::move(collection)); }

  const PBegin& pipeline() const { return pipeline_; }
  const PCollection<T>& operator[](std::size_t index) const { return collections_.at(index); }
  std::size_t size() const { return collections_.size(); }
  auto begin() const { return collections_.begin(); }
  auto end() const { return collections_.end(); }

 private:
  PBegin pipeline_;
  std::vector<PCollection<T>> collections_;
};

/// The same, for a list of collections.
template <class T>
graph::Builder& builder_of(const PCollectionList<T>& list) {
  return builder_of(list.pipeline());
}

/// Names one output of a step that has several.
template <class T>
class TupleTag {
 public:
  explicit TupleTag(std::string name) : name_(std::move(name)) { static_cast<void>(detail::require_element<T>()); }
  const std::string& name() const { return name_; }

 private:
  std::string name_;
};

namespace detail {

/// Which of the step's outputs has this tag. Each throws `FatalError` for a tag that was not declared so.
std::size_t output_index(const graph::Step& step, const std::string& tag);
void require_tag_type(const std::string& tag, const ElementType& declared, const ElementType& used);

}  // namespace detail

/// The outputs of a step with output tags.
class PCollectionTuple : public detail::Appliable<PCollectionTuple> {
 public:
  PCollectionTuple(PBegin pipeline, graph::StepId step) : pipeline_(std::move(pipeline)), step_(step) {}

  template <class T>
  PCollection<T> operator[](const TupleTag<T>& tag) const {
    return {pipeline_, find(tag.name(), detail::element_type<T>())};
  }

  friend graph::Builder& builder_of(const PCollectionTuple& tuple) { return builder_of(tuple.pipeline_); }

 private:
  graph::CollectionId find(const std::string& tag, const detail::ElementType& type) const;

  PBegin pipeline_;
  graph::StepId step_;
};

/// A whole collection as a side input, which a function receives as a `const View&`.
template <class View>
struct PCollectionView {
  PBegin pipeline;
  graph::StepId step;
};

/// The key to a collection's elements in `PipelineResult::get`.
template <class T>
struct Collected {
  PBegin pipeline;
  graph::StepId step;
};

}  // namespace millrace
