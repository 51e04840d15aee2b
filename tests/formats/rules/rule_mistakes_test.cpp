#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "base/error.h"
#include "formats/rules/file.h"

namespace recon {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

struct Mistake {
  std::string yaml;
  std::string message;
};

std::string error_of(std::string_view yaml, RuleUse use = RuleUse::kFiles) {
  try {
    parse_rules(yaml, "rules.yaml", use);
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
}

// Puts each mistake in place of the @, whose line the error must name.
void expect_refused(std::string_view frame, const std::vector<Mistake>& mistakes) {
  const std::string_view before = frame.substr(0, frame.find('@'));
  const std::string place = fmt::format("rules.yaml:{}: ", std::ranges::count(before, '\n') + 1);
  for (const auto& [yaml, message] : mistakes) {
    EXPECT_THAT(error_of(fmt::format("{}{}{}", before, yaml, frame.substr(before.size() + 1))),
                AllOf(StartsWith(place), HasSubstr(message), Not(HasSubstr("\n"))))
        << yaml.substr(0, 200);
  }
}

std::string repeated(std::size_t count, std::string_view pattern) {
  std::string text;
  for (std::size_t i = 0; i < count; ++i) text += fmt::format(fmt::runtime(pattern), i);
  return text;
}

TEST(RuleMistakes, InTiming) {
  expect_refused(
      "reconciliations:\n  r:\n    sources: {a: {key: k, fields: {n: n}}, b: {key: k, fields: {n: "
      "n}}}\n    @\n",
      {{"within: 1001bd", "business days such as 2bd"},
       {"calendar: {timezone: Mars/Olympus}", "Mars/Olympus"},
       {"calendar: {cutoff: '25:00'}", "a time of day"},
       {"calendar: {holidays: [2026-02-30]}", "a date such as"},
       {"calendar: {weekend: [mon, tue, wed, thu, fri, sat, sun]}", "no business day"},
       {"sequence: [a]", "two or more sources"},
       {"sequence: [a, a]", "listed twice"},
       {"sequence: {sources: [a, b], by: at}", "has no field"},
       {"compare: {n: {at_most: a}}", "needs type: decimal"}});
  expect_refused("reconciliations:\n  r:\n    sources: {a: {key: k, after: b}, b: {key: k, @}}\n",
                 {{"after: a", "wait for itself"}, {"after: c", "there is no source"}});
  expect_refused(
      "reconciliations:\n  r:\n    sources: {a: {id: k, timezone: Asia/Tokyo, fields: {d: d, n: "
      "n}},"
      " b: {id: k, fields: {d: d, n: n}}}\n    @\n",
      {{"pair: {name: p, same: n, near: {d: 2bd}}", "give `calendar` the timezone Asia/Tokyo"}});
}

TEST(RuleMistakes, InInlets) {
  const std::string table = "postgres: {url: u, table: t}";
  expect_refused(
      "reconciliations:\n  r:\n    sources:\n      b: {key: k}\n      a: {key: k, @}\n",
      {{table + ", subject: s", "one of subject, postgres, kafka and files"},
       {"postgres: {url: u}", "give the table"},
       {table + ", format: csv", "a table's records are its rows"},
       {"files: f, registry: 'http://r'", "carry no ids of a registry"},
       {"kafka: {brokers: b, topic: t, options: {group.id: g}}", "joins no consumer group"},
       {"subject: s, due: 1h", "due is for a source with `files`"},
       {"files: f, due: noon", "a time of day"},
       {"files: f, due: {at: '06:00', days: [someday]}", "mon"},
       {"subject: s, pointers: {}", "list those that events may point into"},
       {"subject: s, registry: localhost", "a registry's URL"}});
}

TEST(RuleMistakes, InPairing) {
  const std::string frame = R"(reconciliations:
  r:
    sources:
      a: {fields: {amount: x, day: d, number: n}}
      b: {fields: {amount: x, day: d, text: t}}
)";
  expect_refused(frame + "    compare: {amount: decimal}\n    pair: [@]\n",
                 {{"{name: any}", "would link anything"},
                  {"{same: [amout]}", "source a has no field \"amout\"; did you mean \"amount\"?"},
                  {"{same: [number]}", "source b has no field"},
                  {"{near: {amount: 3d}}", "to be a time, but elsewhere its type is decimal"},
                  {"{near: {day: soon}}", "a span such as"},
                  {"{near: {day: -3d}}", "a span such as"},
                  {"{near: {day: [3d, 1d]}}", "the lower end comes first"},
                  {"{near: {day: [1, 3d]}}", "one end is a duration"},
                  {"{mentions: {b.text: b.amount}}", "of different sources"},
                  {"{mentions: {text: number}}", "SOURCE.FIELD"},
                  {"{adds_up: amount, similar: day}", "only one of"},
                  {"{same: amount, max: 3}", "max needs adds_up"},
                  {"{similar: day, confidence: 0.5}", "a probability above 0.5"},
                  {"{name: manual, same: amount}", "that people make"},
                  {"{name: x, same: amount}, {name: x, same: day}", "two passes are named x"}});
  expect_refused(
      frame + "    pair: {same: amount}\n    compare: {amount: {type: decimal, allow: @}}\n",
      {{"{name: fee, source: b}", "give short_by or over_by"},
       {"{name: fee, source: b, short_by: 1, over_by: 1}", "either"},
       {"{name: fee, source: b, short_by: -1%}", "2.9% + 0.30"},
       {"{name: fee, source: b, short_by: 1% + 2%}", "2.9% + 0.30"},
       {"{name: fee, source: c, short_by: 1}", "there is no source"}});
}

TEST(RuleMistakes, InAReconciliation) {
  expect_refused(
      R"(reconciliations:
  r:
    sources:
      a: {key: k, fields: {x: x, alone: y, deleted: d}, expect: latest, deleted: {op: d}}
      b: {key: k, fields: {x: x, deleted: d}}
    @
)",
      {{"witin: 1s", R"(unknown setting "witin"; did you mean "within"?)"},
       {"Actions: []", R"(did you mean "actions"?)"},
       {"sources: {}", "given twice, first on line 3"},
       {"within: 30", R"(r.within: expected a duration such as 500ms)"},
       {"within: -1s", R"(found "-1s")"},
       {"within:", "found nothing"},
       {"within: [1s]", "found a list"},
       {"within: ${RULE_TEST_UNSET}", "RULE_TEST_UNSET is not set"},
       {"remember: 99999d", "up to 36500d"},
       {"history: 999ms", "at least 1s"},
       {"matched: all", "each, batch or count"},
       {"start: yesterday", "all, new or a time"},
       {"shards: 0", "from 1 to 1024"},
       {"shards: 1025", "from 1 to 1024"},
       {"replicas: 6", "from 1 to 5"},
       {"version: 1.5", "a whole number"},
       {"version: 99999999999", "a whole number"},
       {"compare: [x]", "expected a map"},
       {"compare: {alone: text}", R"(only a has "alone")"},
       {"compare: {aloen: text}", R"(did you mean "alone"?)"},
       {"compare: {deleted: text}", "rename this field"},
       {"compare: {x: money}", "text, decimal, time or date"},
       {"compare: {x: {type: time, timezone: UTC}}", "timezone needs type: date"},
       {"compare: {x: {tolerence: 1}}", R"(did you mean "tolerance"?)"},
       {"compare: {x: {tolerance: 1}}", "text has no tolerance"},
       {"compare: {x: {type: decimal, tolerance: -1}}", "from 0 up"},
       {"compare: {x: {type: decimal, tolerance: 1s}}", "an amount"},
       {"compare: {x: {type: time, tolerance: 1%}}", "a duration"},
       {"compare: {x: {type: time, ignore_case: true}}", "needs type: text"},
       {"compare: {x: {ignore_case: maybe}}", "true or false"},
       {"compare: {x: {nulls: true}}", "differ or equal"},
       {"actions: {name: a, after: 1s}", "expected a list"},
       {"actions: [{name: a}]", R"("after" is missing)"},
       {"actions: [{after: 1s}]", R"("name" is missing)"},
       {"actions: [{name: a.b, after: 1s}]", "cannot be a name"},
       {"actions: [{name: a, after: 1s}, {name: a, after: 2s}]", "two actions are named"},
       {"actions: [{name: a, after: 1s, webhook: pager}]", "begins with http://"},
       {"actions: [{name: a, after: 1s, webhook: '${A:-b}'}]", "write a variable as"},
       {"actions: [" + repeated(65, "{{name: a{}, after: 1s}},") + "]", "at most 64 actions"}});
}

TEST(RuleMistakes, InASource) {
  expect_refused(
      R"(reconciliations:
  r:
    compare: {x: text}
    sources:
      a: {key: k}
      b: {key: k, fields: {x: x}}
      c: {key: k, fields: {x: x}}
      @
)",
      {{"d: {key: k, feilds: {}}", R"(unknown setting "feilds"; did you mean "fields"?)"},
       {"d: {}", R"("key" is missing)"},
       {"d: k", "expected a map"},
       {"D: {key: k}", "cannot be a name"},
       {"_d: {key: k}", "cannot be a name"},
       {std::string(65, 'd') + ": {key: k}", "cannot be a name"},
       {"d: {key: []}", "found an empty list"},
       {"d: {key: ''}", "a path is empty"},
       {"d: {key: $subject.0}", "position from 1"},
       {"d: {key: 'a[*].b'}", "only a field"},
       {"d: {key: a[0].b}", "put quotes around"},
       {"d: {key: [k, l]}", "this has 2 and that of a has 1"},
       {"d: {key: [" + repeated(17, "k{},") + "]}", "at most 16 parts"},
       {"d: {key: {sum: [k]}}", "only fields can be calculated"},
       {"d: {key: k, id: [a, b]}", "expected a path"},
       {"d: {key: k, expect: two}", "one, latest or many"},
       {"d: {key: k, item: i}", "item needs expect: many"},
       {"d: {key: k, expect: many, order_by: o}", "order_by needs"},
       {"d: {key: k, deleted: {op: d}}", "deleted needs expect: latest"},
       {"d: {key: k, expect: latest, deleted: {}}", "expected a condition"},
       {"d: {key: k, where: {op: }}", "found nothing"},
       {"d: {key: k, where: {op: [{a: b}]}}", "found a map"},
       {"d: {key: k, where: {op: !paid x}}", "as a tag"},
       {"d: {key: k, format: protobuf}", "needs a .proto file"},
       {"d: {key: k, format: xml}", "json, csv, protobuf or avro"},
       {"d: {key: k, format: json, columns: [k]}", "only CSV has columns"},
       {"d: {key: id, columns: [k, v]}", "there is no column 'id'; the columns are 'k', 'v'"},
       {"d: {key: k, columns: [k, k]}", "names two columns"},
       {"d: {key: k, subject: a..b}", "expected a subject"},
       {"d: {key: k, subject: a.>.b}", "expected a subject"},
       {"d: {key: k, subject: recon.r.break.>}", "keeps recon.r.>"},
       {"d: {key: k, fields: {y: {summ: [a]}}}", R"(did you mean "sum"?)"},
       {"d: {key: k, fields: {y: {sum: [a], first: [b]}}}", "exactly one of"},
       {"d: {key: k, fields: {y: {sum: []}}}", "one or more"},
       {"d: {key: k, fields: {y: {sum: [1e99]}}}", "up to 38 digits"},
       {"d: {key: k, fields: {y: {product: ['a[*].x', 'b[*].y']}}}", "different arrays"},
       {"d: {key: k, fields: {" + repeated(257, "f{}: f,") + "}}", "at most 256 fields"},
       {"d: {key: k, required: perhaps}", "true, false or a condition"},
       {"d: {key: k, required: {}}", "true, false or a condition"},
       {"d: {key: k, required: {method: card}}", "SOURCE.FIELD"},
       {"d: {key: k, required: {d.method: card}}", "its own field"},
       {"d: {key: k, required: {bb.method: card}}", R"(no source "bb"; did you mean "b"?)"},
       {"d: {key: k, required: {a.x: card}}", "compared among other sources"}});
}

TEST(RuleMistakes, InTheFile) {
  expect_refused(
      "@", {{"", "there are no rules"},
            {"reconciliations:", "found nothing"},
            {"reconcilations: {}", R"(did you mean "reconciliations"?)"},
            {"- a", "found a list"},
            {"reconciliations: {r: {}}", R"("sources" is missing)"},
            {"reconciliations: {r: {sources: {}}}", "found an empty map"},
            {"reconciliations: {r: {sources: {a: {key: k, required: false}}}}", "always required"},
            {"reconciliations: {r: {sources: {" + repeated(33, "s{}: {{key: k}},") + "}}}",
             "at most 32"},
            {"reconciliations: {r: {sources: {a: {key: " + std::string(300'000, 'k') + "}}}}",
             "256 KiB"},
            {"a: b: c", "not valid YAML"},
            {"a: *nowhere", "not valid YAML"},
            {"a: &self [*self]", "inside its own anchor"},
            {"<<: text", "takes a map"},
            {"[a]: b", "expected a name"},
            {",", "one YAML document"},
            {"a: \xFF", "UTF-8"},
            {"a: " + std::string(100'000, '['), "nested more than 32"}});
  expect_refused("a: b\n@", {{"---\nc: d", "one YAML document"}});
  expect_refused("a:\n  b: c\n@", {{"\td: e", "not tabs"}});
}

TEST(RuleMistakes, ServingNeedsADeadlineAndSubjects) {
  EXPECT_THAT(error_of("reconciliations: {r: {sources: {a: &a {key: k, subject: s}, b: *a}}}",
                       RuleUse::kServe),
              HasSubstr(R"(r: "within" is missing)"));
  EXPECT_THAT(
      error_of("reconciliations: {r: {within: 1s, sources: {a: {key: k}}}}", RuleUse::kServe),
      HasSubstr(R"(r.sources.a: "subject" is missing)"));
}

TEST(RuleMistakes, AliasesCannotMultiplyOrDeepenWithoutBound) {
  std::string wide = "x-0: &a0 x\n";
  std::string deep = wide;
  for (int i = 1; i < 50; ++i) {
    wide += fmt::format("x-{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}]\n", i, i - 1);
    deep += fmt::format("x-{0}: &a{0} [*a{1}]\n", i, i - 1);
  }
  EXPECT_THAT(error_of(wide), HasSubstr("too large with its aliases"));
  EXPECT_THAT(error_of(deep), HasSubstr("nested more than 32"));
}

TEST(RuleMistakes, ASlipOfTheHandIsRefusedWithItsPlaceOrReadFaithfully) {
  const std::string good = R"(reconciliations:
  r:
    within: 30s
    sources:
      a: &a {key: [k, l], fields: {x: {sum: [p, 1.5]}}, where: {t: [null, "u"]}}
      b:
        <<: *a
        required: {a.m: card}
    compare: {x: {type: decimal, tolerance: 1%}}
    actions:
      - {name: n, after: 1s}
)";
  constexpr std::string_view kSlips = " \n\t:,-[]{}\"'&*!|>#$?~\\.0a";
  std::mt19937 random(1);
  int accepted = 0;
  for (int i = 0; i < 2000; ++i) {
    std::string yaml = good;
    const std::size_t at = random() % yaml.size();
    const std::size_t dropped = random() % 3;
    yaml.replace(at, dropped, 1, kSlips[random() % kSlips.size()]);
    if (const std::string error = error_of(yaml); error != "accepted") {
      EXPECT_THAT(error, StartsWith("rules.yaml:")) << yaml;
      continue;
    }
    ++accepted;
    const std::string definition = parse_rules(yaml, "", RuleUse::kFiles).at(0)->definition;
    EXPECT_EQ(compile_definition(definition)->definition, definition) << yaml;
  }
  EXPECT_GT(accepted, 20);
}

}  // namespace
}  // namespace recon
