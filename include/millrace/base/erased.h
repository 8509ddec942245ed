#pragma once

#include <memory>
#include <utility>

// `std::make_shared` compiles a control block, of a dozen functions, for each type. A pipeline has several types for
// each step, so these share one block among many of them.
namespace millrace::detail {

/// `Base` must have a virtual destructor.
template <class Base, class Derived, class... Args>
std::shared_ptr<const Base> make_shared_as(Args&&... args) {
  return std::shared_ptr<const Base>(static_cast<const Base*>(new Derived(std::forward<Args>(args)...)));
}

/// Takes ownership of `object`, even if it throws.
std::shared_ptr<const void> share_untyped(const void* object, void (*destroy)(const void*));

/// A constant that its copies share.
template <class T>
class SharedConstant {
 public:
  explicit SharedConstant(T value)
      : value_(
            share_untyped(new T(std::move(value)), [](const void* object) { delete static_cast<const T*>(object); })) {}

  const T& operator*() const { return *static_cast<const T*>(value_.get()); }

 private:
  std::shared_ptr<const void> value_;
};

}  // namespace millrace::detail
