#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/receivables.h"

namespace recon::test {

// Judges what was published for the stored messages of Receivables, from the bodies alone. Every
// record must have an outcome, and every link must be the same from all its keys, within one scope.
// An affair that was stored whole and on time, and that no operator has touched, must also end as
// it was meant to: promptly, and with no break on the way whose cause came by its deadline.
class LinkCheck {
 public:
  using Tally = std::map<std::string, std::uint64_t>;
  struct Result {
    std::vector<std::string> findings;
    Tally affairs;  // that were held to their ends, by kind
    Tally keys;     // by their last statuses
    Tally links;    // by pass
  };

  // A message may count from up to `slack` later than the time that is given for it.
  explicit LinkCheck(const Receivables& workload, Nanos slack = 0)
      : workload_(workload), slack_(slack) {}

  // All inputs come first, and each shard's outcomes in their order. Actions are passed over.
  void take_input(const std::string& body, Nanos time);
  void take_outcome(const std::string& body);
  // Once every timer has fired.
  Result finish();

 private:
  struct Said {
    std::string body;
    std::string status;
    std::uint64_t revision = 0;
    Nanos first_seen = 0;
    Nanos deadline = 0;
    Nanos decided = 0;
    std::string scope;
    std::string link;
    std::string pass;
    std::size_t size = 0;
    std::set<std::string> members;  // with its own key
    std::string allowed;
    bool has_suggestions = false;
  };
  struct Course {
    Affair affair;
    std::vector<std::optional<Nanos>> stored;  // by posting
    bool has_operator = false;
    // An expiry takes a rival away, so what follows one in its scope is not foreseen.
    std::set<std::string> expired_scopes;
    std::map<std::string, std::vector<Said>> foreseen;  // by key
  };

  static Said read(const std::string& body);
  Course& course_of(std::string_view id);
  void check_links();
  void check_course(Course& course);
  void check_fate(const Affair& affair, const Posting& posting, const std::vector<Said>& said,
                  Nanos complete);
  void require(bool holds, std::string_view what, std::string_view where);

  Receivables workload_;
  Nanos slack_;
  std::map<std::uint64_t, Course> courses_;
  // The last outcome, by key and first event, since a forgotten key can come again.
  std::map<std::string, std::map<Nanos, Said>> last_;
  Result result_;
};

}  // namespace recon::test
