#pragma once

#include <fmt/format.h>

#include <map>
#include <string>

#include "tests/system/shop.h"

namespace recon::test {

// Runs recon on files of its own.
class InFolder : public testing::Test {
 protected:
  using Breaks = std::map<std::string, std::string>;  // by key: its status, or what differs

  RunResult recon(Lines args) {
    args.insert(args.begin(), recon_binary().string());
    return run(args, {.directory = folder_.path()});
  }

  // Proposes a rule for the files, and returns the command that it names.
  std::string propose(Lines files) {
    std::filesystem::remove(folder_ / "rule.yaml");
    files.insert(files.begin(), {"init", "-o", "rule.yaml"});
    const RunResult init = recon(files);
    told_ = init.err;
    if (init.status != 0) throw std::runtime_error("init failed: " + told_);
    rule_ = read_file(folder_ / "rule.yaml");
    const std::string_view lead = "run: recon";
    std::string rest = told_.substr(told_.find(lead) + lead.size());
    rest.pop_back();
    return rest;
  }

  RunResult run_match(const std::string& arguments) {
    RunResult match = run({"sh", "-c", "\"$0\"" + arguments, recon_binary().string()},
                          {.directory = folder_.path()});
    EXPECT_LT(match.status, 2) << match.err << rule_;
    return match;
  }

  json propose_and_match(Lines files) {
    const RunResult match = run_match(propose(std::move(files)) + " --summary");
    const json totals = json::parse(match.out)["reconciliations"]["main"];
    EXPECT_EQ(totals["events"]["rejected"], 0) << match.err;
    return totals["keys"];
  }

  // What the proposed rule finds in two files.
  Breaks breaks_between(const std::string& a, const std::string& b, Lines options = {}) {
    folder_.write("a.csv", a);
    folder_.write("b.csv", b);
    options.insert(options.end(), {"a.csv", "b.csv"});
    const RunResult match = run_match(propose(options));
    EXPECT_THAT(match.err, Not(HasSubstr("rejected"))) << rule_;
    Breaks breaks;
    for (const json& outcome : json_lines(match.out)) {
      Lines fields;
      for (const json& each : outcome.value("differences", json::array())) {
        fields.push_back(each["field"]);
      }
      const json& key = outcome["key"];
      breaks[key.is_string() ? key.get<std::string>() : key.dump()] =
          fields.empty() ? outcome["status"].get<std::string>()
                         : fmt::format("{}", fmt::join(fields, " "));
    }
    return breaks;
  }

  // Compares the values of two CSV files, row by row.
  RunResult match_values(const Lines& a, const Lines& b) {
    for (const auto& [name, values] : {std::pair("a.csv", a), std::pair("b.csv", b)}) {
      std::string text = "k,v\n";
      for (std::size_t i = 0; i < values.size(); ++i)
        text += fmt::format("{},\"{}\"\n", i, values[i]);
      folder_.write(name, text);
    }
    return recon({"match", "a.csv", "b.csv", "--key", "k", "--compare", "v"});
  }

  TempDir folder_;
  std::string rule_;
  std::string told_;  // by init, on standard error
};

}  // namespace recon::test
