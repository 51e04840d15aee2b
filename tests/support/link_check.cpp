#include "tests/support/link_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace recon::test {
namespace {

constexpr Nanos kLongestStepOfPasses = kSecond;

}  // namespace

void LinkCheck::require(bool holds, std::string_view what, std::string_view where) {
  if (!holds) result_.findings.push_back(fmt::format("{}: {}", what, where));
}

LinkCheck::Course& LinkCheck::course_of(std::string_view id) {
  const std::uint64_t number = std::stoull(std::string(id));
  Course& course = courses_[number];
  if (course.stored.empty()) {
    course.affair = workload_.affair(number);
    course.stored.resize(course.affair.postings.size());
  }
  return course;
}

void LinkCheck::take_input(const std::string& body, Nanos time) {
  Course& course = course_of(nlohmann::json::parse(body).at("id").get<std::string>());
  for (std::size_t index = 0; index < course.stored.size(); ++index) {
    const Posting& posting = course.affair.postings[index];
    if (course.stored[index] || posting.json() != body) continue;
    course.stored[index] = time;
    last_[posting.key()];
    return;
  }
  require(false, "an input that the workload lacks", body);
}

LinkCheck::Said LinkCheck::read(const std::string& body) {
  const auto json = nlohmann::json::parse(body);
  const auto time = [&json](const char* name) {
    return parse_time(json.at(name).get<std::string>()).value();
  };
  Said said{.body = body,
            .status = json.at("status"),
            .revision = json.at("revision"),
            .first_seen = time("first_seen"),
            .deadline = time("deadline"),
            .decided = time("decided"),
            .scope = json.at("scope").at(0),
            .has_suggestions = json.contains("suggestions")};
  for (const auto& allowed : json.value("allowed", nlohmann::json::array())) {
    said.allowed += allowed.value("name", "") + " " + allowed.value("amount", "");
  }
  if (!json.contains("link")) return said;
  const auto& link = json.at("link");
  link.at("id").get_to(said.link);
  link.at("pass").get_to(said.pass);
  link.at("size").get_to(said.size);
  link.at("keys").get_to(said.members);
  said.members.insert(json.at("key").get<std::string>());
  return said;
}

void LinkCheck::take_outcome(const std::string& body) {
  const auto json = nlohmann::json::parse(body);
  if (json.contains("action")) return;
  const std::string key = json.at("key");
  if (!last_.contains(key)) return require(false, "an outcome without a record", body);
  const Said said = read(body);
  Said& last = last_[key][said.first_seen];
  require(said.revision == last.revision + 1, "a revision that is not the next", body);
  require(said.pass != kPatientPass || said.decided >= said.first_seen + kPatientPassAfter,
          "a link before its pass's `after`", body);
  last = said;

  Course& course = course_of(key.substr(key.find(':') + 1));
  const auto posting = std::ranges::find(course.affair.postings, key, &Posting::key);
  require(said.scope == posting->tenant, "another scope than its record's", body);
  course.has_operator = course.has_operator || json.contains("by");
  if (said.status == "resolved") course.expired_scopes.insert(said.scope);
  if (!course.expired_scopes.contains(said.scope)) course.foreseen[key].push_back(said);
}

void LinkCheck::check_links() {
  struct Link {
    std::set<std::string> keys;
    std::vector<const Said*> said;
  };
  std::map<std::string, Link> links;
  for (const auto& [key, lives] : last_) {
    require(!lives.empty(), "a record without an outcome", key);
    for (const auto& [first_seen, said] : lives) {
      ++result_.keys[said.status];
      require(said.status != "matched" || !said.link.empty(), "a match without a link", said.body);
      if (said.link.empty()) continue;
      links[said.link].keys.insert(key);
      links[said.link].said.push_back(&said);
    }
  }
  for (const auto& [id, link] : links) {
    const Said& first = *link.said.front();
    ++result_.links[first.pass];
    std::set<std::string> statuses;
    for (const Said* said : link.said) {
      require(
          said->members == link.keys && said->size == link.said.size() && said->pass == first.pass,
          "a link that its keys do not agree on", said->body);
      require(said->scope == first.scope, "a link across scopes", said->body);
      if (said->status != "resolved") statuses.insert(said->status);
    }
    require(statuses.size() <= 1, "a link with several statuses", first.body);
  }
}

void LinkCheck::check_course(Course& course) {
  Nanos least_lag = kNever;
  Nanos most_lag = kDawn;
  Nanos complete = kDawn;
  for (std::size_t index = 0; index < course.stored.size(); ++index) {
    const std::optional<Nanos> time = course.stored[index];
    if (!time) return;
    const Nanos lag = *time - course.affair.postings[index].offset;
    least_lag = std::min(least_lag, lag);
    most_lag = std::max(most_lag, lag);
    complete = std::max(complete, *time + slack_);
  }
  if (course.has_operator || most_lag + slack_ - least_lag > kAffairJitter) return;
  ++result_.affairs[std::string(course.affair.kind)];
  for (const Posting& posting : course.affair.postings) {
    if (posting.is_repeat) continue;
    check_fate(course.affair, posting, course.foreseen[posting.key()], complete);
  }
}

void LinkCheck::check_fate(const Affair& affair, const Posting& posting,
                           const std::vector<Said>& said, Nanos complete) {
  if (said.empty()) return require(false, "no outcome before an expiry", posting.key());
  const Fate& fate = posting.fate;
  const Said& last = said.back();
  const auto belongs = [&](const std::string& key) {
    const auto other = std::ranges::find(affair.postings, key, &Posting::key);
    return other != affair.postings.end() && other->fate.pass == fate.pass &&
           other->fate.group == fate.group;
  };
  require(last.status == fate.status && last.pass == fate.pass && last.size == fate.size &&
              last.allowed == fate.allowed && std::ranges::all_of(last.members, belongs) &&
              (last.has_suggestions || !fate.has_suggestions),
          fmt::format("not the end of its affair ({}: {} {})", affair.kind, fate.status, fate.pass),
          last.body);
  if (fate.status != "matched") return;
  const Nanos ready = complete + (fate.pass == kPatientPass ? kPatientPassAfter : 0);
  require(last.decided <= ready + kLongestStepOfPasses, "a slow link", last.body);
  for (const Said& each : said) {
    require(each.status == "matched" || each.deadline < ready, "a false break", each.body);
  }
}

LinkCheck::Result LinkCheck::finish() {
  check_links();
  for (auto& [number, course] : courses_) check_course(course);
  return std::move(result_);
}

}  // namespace recon::test
