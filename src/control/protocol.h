// What the `millrace` command and a job say to each other. They may be of different releases, so a field is only ever
// added at the end.
#pragma once

#include <string_view>

namespace millrace::control {

// A request starts with one of these. The comments give the fields of its reply.

inline constexpr std::string_view kDescribe = "describe";    ///< The job's name, its state and its checkpoint folder.
inline constexpr std::string_view kProgress = "progress";    ///< The state, a line of figures, and the page's JSON.
inline constexpr std::string_view kSavepoint = "savepoint";  ///< Given a folder: the checkpoint's number.

/// Given a savepoint's folder or an empty field: once the job has ended, its state and that checkpoint's number.
inline constexpr std::string_view kStop = "stop";
inline constexpr std::string_view kDrain = "drain";  ///< Once the job has ended, its state.

// A reply starts with one of these. An error has a message.
inline constexpr std::string_view kOk = "ok";
inline constexpr std::string_view kError = "error";

}  // namespace millrace::control
