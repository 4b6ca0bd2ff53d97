#pragma once

#include "options/table.h"
#include "result/document.h"

namespace rdmascope::report {

/// Where results go.
struct OutputOptions {
  std::string json;
  std::string csv;
  std::string prometheus;
  bool quiet = false;
  bool histogram = false;
  /// Only `run` has this option.
  std::string junit;
  /// Only the commands with intervals have this one.
  std::string live;
  /// A benchmark's option, which is here only so that no other file takes its path.
  std::string profile;

  void describe(options::Table& table) {
    table.text("json", "FILE", json, "write the result as JSON; - is standard output");
    table.text("csv", "FILE", csv, "write the result as CSV; - is standard output").for_measuring();
    table
        .text("prometheus", "FILE", prometheus,
              "keep the figures in this file, for node_exporter's textfile collector")
        .for_measuring();
    table.flag("quiet", quiet, "print only errors");
    table.flag("histogram", histogram, "draw the distribution under the table").for_measuring();
  }

  /// As check_files. Call it before the run.
  void check(const std::vector<std::string>& inputs = {}) const;
  /// Not under --quiet, nor when standard output carries a file.
  bool shows_tables() const {
    return !quiet && json != "-" && csv != "-" && junit != "-" && live != "-" && prometheus != "-";
  }
};

struct LiveOption {
  std::string live;

  void describe(options::Table& table) {
    table.text("live", "FILE", live,
               "write a line of JSON for each --interval, as it ends; - is standard output");
  }
};

/// A file to write, if it has a path; "-" is standard output.
struct OutputFile {
  std::string path;
  std::function<std::string()> render;
};

/// Writes each, whatever becomes of the others. Throws the last failure, and prints any before it.
void write_files(const std::vector<OutputFile>& files);
/// Throws a usage error if one could not be written, or two are the same, or one is among `inputs`.
/// It takes the paths by their options' names, and passes over empty ones.
void check_files(const std::vector<std::pair<std::string, std::string>>& paths,
                 const std::vector<std::string>& inputs = {});

/// For a fault outside any result.
void print_fault(const Fault& fault);

/// Prints the tables on standard output, the warnings and errors on standard error, then the checks
/// and the verdict, and writes the files. With `hides_unsupported`, what was skipped is no error,
/// unless it decides the verdict.
void publish(const result::Document& document, const OutputOptions& output,
             bool hides_unsupported = false);
/// For a stand-in, whose standard output is its old tool's: only the problems and the files.
void publish_files(const result::Document& document, const OutputOptions& output);

}  // namespace rdmascope::report
