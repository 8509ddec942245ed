// What the batch benchmark's jobs share. Each job is described by its SQL in batch_jobs.py.
#pragma once

#include <millrace/formats.h>
#include <millrace/millrace.h>

#include <string>

namespace mr = millrace;

namespace batch {

struct Paths {
  std::string data;    ///< The folder that holds the input tables.
  std::string output;  ///< The prefix of the files to write.

  std::string table(const std::string& name) const { return data + "/" + name; }
};

using BuildJob = void (*)(mr::Pipeline&, const Paths&);

/// A constant of this type makes a job known to `--job`, in whichever program its source file is linked into.
struct Job {
  Job(const std::string& name, BuildJob build);
};

}  // namespace batch
