#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "millrace/base/error.h"
#include "millrace/base/meta.h"
#include "millrace/graph/builder.h"

namespace millrace {

/// The base of a transform that a library offers. It gives the default name, and makes the steps within it report the
/// user's source line, which its constructor captures.
class LibraryTransform {
 public:
  /// `kind` must have static storage.
  LibraryTransform(std::string_view kind, SourceLine line) : kind_(kind), line_(line) {}

  graph::Application application() const { return {std::string(kind_), true, line_, true, kind_}; }

 private:
  std::string_view kind_;
  SourceLine line_;
};

/// A transform and its step's name, as `named` returns them.
template <class Transform>
struct Named {
  std::string name;
  Transform transform;
  SourceLine line;
};

/// Names a transform that is applied with `|`.
template <class Transform>
Named<Transform> named(std::string name, Transform transform, SourceLine line = SourceLine::current()) {
  return {std::move(name), std::move(transform), line};
}

namespace detail {

/// The result of a misused transform. A `static_assert` has said why; this absorbs what follows, so that it stays the
/// only error.
struct Rejected {
  template <class... Args>
  Rejected apply(Args&&...) const {
    return {};
  }
  template <class Transform>
  Rejected operator|(Transform&&) const {
    return {};
  }
  template <class Any>
  operator Any() const;
};

/// A class's name without its namespaces and template arguments.
std::string short_type_name(std::string_view type_name);

template <class Input>
concept TransformInput = requires(const Input& input) { builder_of(input); };

template <class Input, class Transform>
[[gnu::cold]] auto apply_transform(Input& input, Transform& transform, const std::string* name, SourceLine line) {
  using Plain = std::remove_const_t<Transform>;
  if constexpr (kIsInstanceOf<Plain, Named>) {
    return detail::apply_transform(input, transform.transform, &transform.name, transform.line);
  } else if constexpr (!requires { transform.expand(input); }) {
    static_assert(kNever<Input, Transform>,
                  "apply: this is not a transform of this input. A transform has a member expand() that takes the "
                  "input: a source takes the pipeline, Flatten a PCollectionList, a join a std::tuple, and the rest a "
                  "PCollection of the right element type. Wrap a function in Map, FlatMap, Filter or ParDo.");
    return Rejected{};
  } else {
    graph::Application application;
    if constexpr (std::is_base_of_v<LibraryTransform, Plain>) {
      application = transform.application();
    } else {
      application = {short_type_name(type_name<Plain>()), true, line, false};
    }
    if (name != nullptr) {
      application.name = *name;
      application.name_is_default = false;
    }
    const graph::Builder::Scope scope(builder_of(input), application);
    return transform.expand(input);
  }
}

/// Gives `Self` its `apply`.
template <class Self>
class Appliable {
 public:
  template <class Transform>
  auto apply(Transform&& transform, SourceLine line = SourceLine::current()) const {
    return detail::apply_transform(static_cast<const Self&>(*this), transform, nullptr, line);
  }

  template <class Transform>
  auto apply(const std::string& name, Transform&& transform, SourceLine line = SourceLine::current()) const {
    return detail::apply_transform(static_cast<const Self&>(*this), transform, &name, line);
  }

 private:
  Appliable() = default;
  friend Self;
};

/// A library transform whose `expand` is a lambda.
template <class Expand>
class Composite : public LibraryTransform {
 public:
  Composite(std::string_view kind, SourceLine line, Expand expand)
      : LibraryTransform(kind, line), expand_(std::move(expand)) {}

  template <class Input>
    requires std::is_invocable_v<const Expand&, const Input&>
  auto expand(const Input& input) const {
    return expand_(input);
  }

 private:
  Expand expand_;
};

}  // namespace detail

/// `input.apply(transform)`.
template <detail::TransformInput Input, class Transform>
auto operator|(Input&& input, Transform&& transform) {
  return detail::apply_transform(input, transform, nullptr, SourceLine());
}

}  // namespace millrace
