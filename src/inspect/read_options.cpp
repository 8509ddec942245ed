#include "inspect/read_options.h"

#include <fmt/format.h>

#include <stdexcept>
#include <system_error>

#include "inspect/folder.h"

namespace millrace::inspect {

void read_state_of(const checkpoint::SavedStep& step, const ReadOptions& options, const std::function<void()>& read) {
  try {
    read();
  } catch (const CheckpointRemoved&) {
    throw;
  } catch (const std::system_error&) {
    throw;
  } catch (const std::exception& error) {
    const bool may_be_misdescribed = dynamic_cast<const DecodeError*>(&error) != nullptr && !options.coders.empty();
    throw std::runtime_error(fmt::format("step \"{}\": {}{}", printable(step.name), error.what(),
                                         may_be_misdescribed ? ". Check that --coder says what the coder writes" : ""));
  }
}

}  // namespace millrace::inspect
