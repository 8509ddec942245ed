#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "millrace/io/file_sink.h"
#include "millrace/io/sorted_write.h"
#include "millrace/transforms/par_do.h"

namespace millrace {
namespace detail {

// Each appends one or more levels to a folder, or throws `std::invalid_argument`.
void append_folder(std::string_view path, std::string& folder);
void append_partition(std::string_view name, std::optional<std::string_view> value, std::string& folder);

std::string format_day(std::chrono::sys_days day);

template <class Fn>
struct PartitionLevel {
  template <class T>
  void operator()(const T& element, std::string& folder) {
    add(std::invoke(fn, element), folder);
  }

  template <class Value>
  void add(const Value& value, std::string& folder) const {
    if constexpr (kIsInstanceOf<Value, std::optional>) {
      if (value) {
        add(*value, folder);
      } else {
        append_partition(name, std::nullopt, folder);
      }
    } else if constexpr (std::is_convertible_v<Value, std::string_view>) {
      append_partition(name, std::string_view(value), folder);
    } else if constexpr (std::is_same_v<Value, std::chrono::sys_days>) {
      append_partition(name, format_day(value), folder);
    } else if constexpr (std::is_integral_v<Value>) {
      append_partition(name, std::to_string(value), folder);
    } else {
      static_assert(
          kNever<Value>,
          "partitioned_by: the function must return text, an integer or std::chrono::sys_days, or an optional of one.");
    }
  }

  std::string name;
  Fn fn;
};

template <class T, class Encode, class... Levels>
struct ToRecords {
  using Record = std::conditional_t<sizeof...(Levels) == 0, std::string, KV<std::string, std::string>>;

  static constexpr bool kEmitsOneForOne = true;

  void process(const T& element, Output<Record>& out) {
    out.emit_filled([&](Record& record) {
      if constexpr (sizeof...(Levels) == 0) {
        record.clear();
        encode(element, record);
      } else {
        record.key.clear();
        record.value.clear();
        std::apply([&](Levels&... each) { (each(element, record.key), ...); }, levels);
        encode(element, record.value);
      }
    });
  }

  Encode encode;
  std::tuple<Levels...> levels;
};

/// The format of elements that are their own lines.
struct Lines {
  template <class T>
  static auto encoder(FileSink&) {
    return [](const T& line, std::string& record) { record = line; };
  }
};

template <class Format, class T>
consteval bool require_writable() {
  constexpr bool kFits = !std::is_same_v<Format, Lines> || std::is_same_v<T, std::string>;
  static_assert(kFits, "TextIO::write needs a PCollection of std::string. Format each element with Map first.");
  return kFits;
}

}  // namespace detail

/// A file sink, of any format. `Format::encoder<T>(FileSink&)` completes the sink, or throws `std::invalid_argument`,
/// and returns a function that writes a `const T&` into an empty `std::string&`.
template <class Format, class... Levels>
class FileWrite : public LibraryTransform {
 public:
  FileWrite(const LibraryTransform& base, FileSink sink, Format format = {}, std::tuple<Levels...> levels = {})
      : LibraryTransform(base), sink_(std::move(sink)), format_(std::move(format)), levels_(std::move(levels)) {}

  /// Writes exactly this many files in each folder. By default each worker that has elements writes its own, which is
  /// faster; or there is one for each folder and pane.
  [[nodiscard]] FileWrite with_num_shards(std::size_t count) const { return with(&FileSink::shards, count); }

  /// A shard goes on in another file rather than pass this size. For text, that is before compression.
  [[nodiscard]] FileWrite with_max_file_size(ByteSize limit) const { return with(&FileSink::max_file_size, limit); }

  /// Ends each file's name. For text, a suffix that ends in `.gz` or `.zst` also compresses the files.
  [[nodiscard]] FileWrite with_suffix(std::string suffix) const { return with(&FileSink::suffix, std::move(suffix)); }

  /// Makes this the first line of every text file.
  [[nodiscard]] FileWrite with_header(std::string header) const { return with(&FileSink::header, std::move(header)); }

  /// Writes the elements of all windows to one set of files, as if they had no windows. The input must be bounded.
  [[nodiscard]] FileWrite ignoring_windows() const { return with(&FileSink::ignores_windows, true); }

  /// Puts each element's file in a folder `NAME=VALUE/`, below the prefix's own and any earlier levels.
  template <class Fn>
  [[nodiscard]] auto partitioned_by(std::string name, Fn value_of) const {
    return below(detail::PartitionLevel<Fn>{std::move(name), std::move(value_of)});
  }

  /// Puts each element's file in a folder whose relative path `path_of` returns. A path that would lead elsewhere, or
  /// be hidden, fails the job.
  template <class Fn>
  [[nodiscard]] auto to_folder(Fn path_of) const {
    return below([path_of = std::move(path_of)](const auto& element, std::string& folder) mutable {
      detail::append_folder(std::invoke(path_of, element), folder);
    });
  }

  /// Writes a bounded collection in the order of the key that `key_of` returns. Each file is sorted, and has only keys
  /// that are not less than those of the files before it. Call this last.
  template <class KeyFn>
  [[nodiscard]] auto sorted_by(KeyFn key_of) const {
    static_assert(sizeof...(Levels) == 0,
                  "sorted_by writes one folder, and so cannot follow partitioned_by or to_folder.");
    const graph::Application applied = application();
    return detail::Composite(applied.kind, applied.line,
                             [*this, key_of = std::move(key_of)]<class T>(const PCollection<T>& elements) {
                               if constexpr (detail::require_writable<Format, T>()) {
                                 FileSink sink = sink_;
                                 auto encode = make_encoder(elements, sink);
                                 return detail::write_sorted(elements, std::move(encode), key_of, std::move(sink));
                               } else {
                                 return detail::Rejected{};
                               }
                             });
  }

  /// Returns the paths of the files, once they are published.
  template <class T>
  auto expand(const PCollection<T>& elements) const {
    constexpr bool kTakesLines = std::is_same_v<Format, detail::Lines>;
    if constexpr (!detail::require_writable<Format, T>()) {
      return detail::Rejected{};
    } else if constexpr (kTakesLines && sizeof...(Levels) == 0) {
      return write_records(elements, sink_);
    } else {
      FileSink sink = sink_;
      const auto encode = make_encoder(elements, sink);
      using Fn = detail::ToRecords<T, std::remove_const_t<decltype(encode)>, Levels...>;
      return write_records(elements | named("Encode", ParDo(Fn{encode, levels_})), std::move(sink));
    }
  }

 private:
  template <class T>
  auto make_encoder(const PCollection<T>& elements, FileSink& sink) const {
    try {
      return format_.template encoder<T>(sink);
    } catch (const std::invalid_argument& error) {
      builder_of(elements).refuse(error.what());
    }
  }

  template <class Setting, class Value>
  FileWrite with(Setting FileSink::* setting, Value value) const {
    FileWrite copy = *this;
    copy.sink_.*setting = std::move(value);
    return copy;
  }

  template <class Level>
  FileWrite<Format, Levels..., Level> below(Level level) const {
    return {*this, sink_, format_, std::tuple_cat(levels_, std::tuple<Level>(std::move(level)))};
  }

  FileSink sink_;
  Format format_;
  std::tuple<Levels...> levels_;
};

}  // namespace millrace
