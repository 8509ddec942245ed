// The `dump` subcommand, and how it prints queues and lists of files.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <stdexcept>
#include <vector>

#include "engine/job/input_files.h"
#include "inspect/batch_reader.h"
#include "inspect/commands.h"
#include "inspect/key_text.h"
#include "inspect/keyed_dump.h"
#include "inspect/line_output.h"
#include "inspect/type_text.h"

namespace millrace::inspect {
namespace {

using checkpoint::Role;
using checkpoint::SavedStep;

/// Returns the type of the step's keys: those of its state, or else of the pairs in its queue.
const detail::StoredCoder& key_schema_of(const SavedStep& step) {
  if (step.key) return *step.key;
  if (step.role == Role::kQueued || step.role == Role::kWaiting) {
    const detail::StoredCoder& element = element_schema_of(step);
    if (element.name == "kv" && !element.components.empty()) return element.components.front();
  }
  throw std::invalid_argument("it has no keys, so leave out --key");
}

EncodedKey parse_key_of(const SavedStep& step, const CoderLayouts& coders, const std::string& text) {
  const detail::StoredCoder& schema = key_schema_of(step);
  const std::unique_ptr<ValueType> type = ValueType::compile(schema, coders);
  try {
    return parse_key(*type, text);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(
        fmt::format("its keys are {}, and in --key, {}", printable(describe_type(schema)), error.what()));
  }
}

void write_stamp(const Stamp& stamp, JsonWriter& out) {
  constexpr std::array<std::string_view, 4> kTimings{"early", "on time", "late", "unknown"};
  if (!stamp.window.is_global()) {
    out.put_raw(R"(,"window":)");
    out.put_window(stamp.window);
  }
  out.put_raw(R"(,"time":)");
  out.put_time(stamp.time);

  const Pane& pane = stamp.pane;
  if (pane.is_first && pane.index > 0) {
    // No real first pane has an index. It is how many elements were combined into this piece of a session.
    out.put_raw(fmt::format(R"(,"combined":{})", pane.index));
  } else if (pane != Pane()) {
    out.put_raw(fmt::format(R"(,"pane":{{"timing":"{}","index":{},"is_first":{},"is_last":{}}})",
                            kTimings.at(static_cast<std::size_t>(pane.timing)), pane.index, pane.is_first,
                            pane.is_last));
  }
}

/// One record of the manifest, and what is wanted of it.
struct Selection {
  const SavedStep* step;
  std::optional<EncodedKey> key{};
  std::vector<checkpoint::Part> parts{};
};

Selection select_parts(const SavedStep& step, const ReadOptions& options, const std::optional<std::string>& key) {
  Selection selection{&step};
  if (key) selection.key = parse_key_of(step, options.coders, *key);
  // A queue's batches are not divided by key group.
  const auto is_wanted = [&](const checkpoint::Part& part) {
    return !selection.key || step.role != Role::kKeyed || part.key_group == selection.key->key_group;
  };
  std::ranges::copy_if(step.parts, std::back_inserter(selection.parts), is_wanted);
  return selection;
}

void dump_queue(const Selection& queue, const CoderLayouts& coders, BlobCopier& copier, LineOutput& output) {
  const std::unique_ptr<ValueType> type = ValueType::compile(element_schema_of(*queue.step), coders);
  JsonWriter& out = output.json();
  JsonWriter unwanted;
  for_each_part(copier, queue.parts, [&](const checkpoint::Part&, std::string_view bytes) {
    read_batch(bytes, [&](const Stamp& stamp, Decoder& in) {
      // An encoding delimits itself, so a pair that starts with the key's bytes has that key.
      if (queue.key && !Decoder(in).get_raw(in.remaining()).starts_with(queue.key->bytes)) {
        unwanted.clear();
        type->write_json(in, unwanted);
        return;
      }
      out.put_raw(R"({"kind":"queued")");
      write_stamp(stamp, out);
      out.put_raw(R"(,"value":)");
      type->write_json(in, out);
      out.put_raw('}');
      output.end_line();
    });
  });
}

void dump_file_list(const Selection& impulse, BlobCopier& copier, LineOutput& output) {
  JsonWriter& out = output.json();
  for_each_part(copier, impulse.parts, [&](const checkpoint::Part&, std::string_view bytes) {
    Decoder in(bytes);
    in.get_each([&] {
      out.put_raw(R"({"kind":"file","path":)");
      out.put_text(in.get_sized());
      const auto file = decode<engine::InputFiles::File>(in);
      out.put_raw(R"(,"size":)");
      out.put_integer(file.size);
      out.put_raw(R"(,"version":)");
      out.put_text(file.version);
      out.put_raw(R"(,"is_read":)");
      out.put_bool(file.is_read);
      out.put_raw('}');
      output.end_line();
    });
    in.expect_end();
  });
}

void dump_checkpoint(Folder& folder, const checkpoint::Manifest& manifest, const ReadOptions& options,
                     const std::optional<std::string>& key, LineOutput& output) {
  std::vector<Selection> selections;
  std::vector<checkpoint::Blob> blobs;
  for (const SavedStep* step : find_step(manifest, options.step)) {
    read_state_of(*step, options, [&] { selections.push_back(select_parts(*step, options, key)); });
    std::ranges::copy(blobs_of(selections.back().parts), std::back_inserter(blobs));
  }

  BlobCopier copier(folder, manifest.id, blobs, options.temp_location);
  for (const Selection& selection : selections) {
    const SavedStep& step = *selection.step;
    read_state_of(step, options, [&] {
      if (step.role == Role::kKeyed) {
        dump_keyed_state(step, selection.parts, selection.key, options.coders, copier, output);
      } else if (step.role == Role::kImpulse) {
        dump_file_list(selection, copier, output);
      } else {
        dump_queue(selection, options.coders, copier, output);
      }
    });
  }
}

}  // namespace

bool dump(const ReadOptions& options, const std::optional<std::string>& key) {
  LineOutput output;
  read_checkpoint(options.path, [&](Folder& folder, const checkpoint::Manifest& manifest) {
    try {
      dump_checkpoint(folder, manifest, options, key, output);
    } catch (const CheckpointRemoved& removed) {
      output.flush();
      // Starting again from a newer checkpoint would mix the two in one output.
      if (output.has_lines()) throw std::runtime_error(fmt::format("the output is incomplete: {}", removed.what()));
      throw;
    } catch (const std::exception&) {
      output.flush();
      throw;
    }
  });
  output.flush();
  return output.has_lines();
}

}  // namespace millrace::inspect
