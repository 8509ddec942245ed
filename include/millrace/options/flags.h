#pragma once

#include <list>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "millrace/options/flag_value.h"

namespace millrace {

/// Options that are unknown, missing or malformed. The message names them.
class OptionsError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Thrown for `--help` and `--explain`, since a library must not exit. `what()` is the text to print.
class HelpRequested : public OptionsError {
 public:
  using OptionsError::OptionsError;
};

/// One option, bound to the variable that receives it.
class Flag {
 public:
  /// Makes it an error not to give the option.
  Flag& required() {
    spec_.required = true;
    return *this;
  }

  /// Keeps the value out of help, error messages and serialised options.
  Flag& secret() {
    spec_.secret = true;
    return *this;
  }

  /// All that is known of an option.
  struct Spec {
    std::string name;
    std::string description;
    std::string_view placeholder;  ///< Empty for a switch.
    bool repeats;
    void* variable;
    void (*assign)(void* variable, const std::vector<std::string>& texts);
    std::vector<std::string> (*format)(const void* variable);
    bool required = false;
    bool secret = false;
  };

  explicit Flag(Spec spec) : spec_(std::move(spec)) {}
  const Spec& spec() const { return spec_; }

 private:
  Spec spec_;
};

/// What an options struct's `declare` is given.
class Flags {
 public:
  /// The variable's present value is the default. A vector takes the flag several times.
  template <class T>
  Flag& add(std::string_view name, T& variable, std::string_view description) {
    static_assert(detail::FlagType<T>,
                  "Flags::add: an option is a string, bool, number, duration or ByteSize, or an optional or vector of "
                  "one. For a type of your own, specialise millrace::FlagText.");
    if constexpr (detail::ScalarFlag<T>) {
      return bind<T>(name, variable, description);
    } else if constexpr (detail::FlagType<T>) {
      return bind<typename T::value_type>(name, variable, description);
    } else {
      return flags_.back();
    }
  }

  /// For a built-in option that gives way to a program's own of that name.
  template <class T>
  void add_unless_taken(std::string_view name, T& variable, std::string_view description) {
    if (find(name) == nullptr) add(name, variable, description);
  }

  /// By any spelling of its name. Null if there is none.
  const Flag* find(std::string_view name) const;

  const std::list<Flag>& all() const { return flags_; }

 private:
  template <class Scalar, class T>
  Flag& bind(std::string_view name, T& variable, std::string_view description) {
    constexpr bool kRepeats = detail::kIsInstanceOf<T, std::vector>;
    const auto assign = [](void* any, const std::vector<std::string>& texts) {
      T& target = *static_cast<T*>(any);
      if constexpr (kRepeats) {
        target.clear();
        for (const std::string& text : texts) target.push_back(detail::parse_flag<Scalar>(text));
      } else {
        target = detail::parse_flag<Scalar>(texts.back());
      }
    };
    const auto format = [](const void* any) {
      const T& source = *static_cast<const T*>(any);
      std::vector<std::string> texts;
      if constexpr (kRepeats) {
        for (const Scalar& value : source) texts.push_back(detail::format_flag(value));
      } else if constexpr (std::is_same_v<T, Scalar>) {
        texts.push_back(detail::format_flag(source));
      } else if (source) {
        texts.push_back(detail::format_flag(*source));
      }
      return texts;
    };
    return add_spec({std::string(name), std::string(description), detail::flag_placeholder<Scalar>(), kRepeats,
                     &variable, assign, format});
  }

  Flag& add_spec(Flag::Spec spec);

  std::list<Flag> flags_;
};

}  // namespace millrace
