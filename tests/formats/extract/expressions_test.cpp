#include <absl/strings/escaping.h>

#include <cstdlib>
#include <random>

#include "formats/csv/reader.h"
#include "formats/files/file_messages.h"
#include "formats/notation/currency.h"
#include "formats/rules/change.h"
#include "tests/formats/extract/expression_fixture.h"
#include "tests/support/files.h"

namespace recon::test::expressions {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;
using testing::ThrowsMessage;

void expect_where(std::string_view tests, const std::vector<std::string>& counted,
                  const std::vector<std::string>& filtered) {
  expect_split(fmt::format("where: {{a: {}}}", tests), counted, filtered, "filtered");
}

void expect_field(std::string_view expression, Cases cases, FieldType type = FieldType::kText) {
  SCOPED_TRACE(expression);
  Source source = stored_source(fmt::format("key: k, fields: {{f: {}}}", expression));
  source.fields[0].type = type;
  for (auto& [members, expected] : cases) {
    if (!expected.starts_with('!')) expected.insert(0, "1|");
  }
  expect_results(source, cases);
}

TEST(WhereTests, SayWhatAbsentAndNullDo) {
  expect_where("{not: [x, y]}", {R"("z")", "", "null"}, {R"("x")", R"("y")"});
  expect_where("{not: null}", {"1", ""}, {"null"});
  expect_where("{exists: true}", {"0", "false", "{}"}, {"", "null", R"(" ")"});
  expect_where("{exists: false}", {"", "null", R"("")"}, {"0"});
  expect_where("{prefix: [nu, 4, '{']}", {R"("nut")", "42"}, {"", "null", R"("Nut")", "{}"});
  expect_where("{prefix: a, not: [ab, {prefix: ax}]}", {R"("abc")"}, {R"("ab")", R"("axe")", "1"});
  expect_where("{not: {min: 5}}", {"4", "", "null"}, {"5"});
}

TEST(WhereTests, TakeAnAccentInEitherSpelling) {
  for (const char* written : {"caf\u00e9", "cafe\u0301"}) {
    expect_where(written, {R"("caf\u00e9")", R"("cafe\u0301")"}, {R"("cafe")"});
  }
}

TEST(WhereTests, CompareRangesExactly) {
  expect_where("{min: 1, max: 5}", {"1", R"("5.00")", "2e0", R"({"units":"4","nanos":5})"},
               {"0.99999999999999999999", "5.00000000000000000001", "", "null", R"("")"});
  expect_where("{above: -1, below: 9007199254740993}", {"9007199254740992"},
               {"-1.0", "9007199254740993"});
  expect_where("{min: 2026-01-01, below: '2026-01-02T01:00:00+01:00'}",
               {R"("2026-01-01T00:00:00Z")", "1767225600000"},
               {R"("2026-01-01T00:30:00+01:00")", R"("2026-01-02")", R"("9999-12-31")"});
}

TEST(WhereTests, RejectWhatARangeCannotMeasureUnlessAnotherTestFilters) {
  for (const char* where : {"a: {min: 1}, t: x", "t: x, a: {not: {min: 1}}"}) {
    expect_results(fmt::format("key: k, where: {{{}}}", where),
                   {{R"("t":"x","a":"n/a")", R"(!range: 'a' is "n/a", which is not a number)"},
                    {R"("t":"x","a":[1])", "!is an array"},
                    {R"("t":"y","a":"n/a")", "filtered"}});
  }
  expect_results("key: k, expect: latest, deleted: {a: {below: 2026-01-01}}",
                 {{R"("a":"2025-06-01")", "1 deleted"}, {"", "1"}, {R"("a":true)", "!not a time"}});
}

TEST(WhereTests, ReadTheEnvironmentOnlyWhereTheyAreUsed) {
  const Source source = stored_source("key: k, where: {a: {min: '${WHERE_LEAST}', max: 9}}");
  EXPECT_NO_THROW(check_expressions(source));
  setenv("WHERE_LEAST", "secret", 1);
  EXPECT_THAT([&] { read(source, "{}"); },
              ThrowsMessage<Error>(StartsWith("the min of 'a', ${WHERE_LEAST}, must be a number")));
  setenv("WHERE_LEAST", "5", 1);
  expect_results(source, {{R"("a":5)", "1"}, {R"("a":4)", "filtered"}});
  unsetenv("WHERE_LEAST");
}

TEST(WhereTests, RefuseMistakes) {
  expect_refused({{"where: {a: {prefx: b}}", R"(did you mean "prefix"?)"},
                  {"where: {a: {}}", "tests such as"},
                  {"where: {a: {min: low}}", "a number, or a time"},
                  {"where: {a: {min: 5, below: 5}}", "nothing lies between"},
                  {"where: {a: {min: 5, max: 2026-01-01}}", "all numbers or all times"},
                  {"where: {a: {not: {min: 1, max: 2}}}", "one test at a time"},
                  {"where: {a: {not: {exists: true}}}", "{exists: false}"},
                  {"where: {a: {prefix: ''}}", "cannot be empty"}});
}

TEST(Refinements, NormaliseKeysAndIds) {
  expect_results("key: {path: a, case: upper, strip_prefix: ord-}",
                 {{R"("a":" Ord-straße ")", "STRASSE"},
                  {R"("a":42)", "42"},
                  {R"("a":"ord-")", "!is empty"},
                  {R"("a":[1])", "!need text"}});
  expect_results(R"(key: {path: a, case: lower, regex: 'INV (\d+)'})",
                 {{R"("a":"paid Inv 042, thanks")", "042"},
                  {R"("a":"rent")", R"(!is "rent", in which the regex finds nothing)"}});
  expect_results("key: {first: [{path: a, regex: 'x(.)'}, {path: a, regex: 'y(.)'}]}",
                 {{R"("a":"yé")", "é"}, {R"("a":"z")", "!the regex finds nothing"}});
  expect_results("key: k, id: {path: a, regex: 'e-(.+)'}",
                 {{R"("a":"e-7")", "1 id=7"}, {"", "1"}, {R"("a":"7")", "!no id"}});
}

TEST(Refinements, RejectAKeyThatASpreadsheetHasShortened) {
  expect_results("key: a", {{R"("a":"1.23457E+15")", "!damaged key: 'a' is \"1.23457E+15\""},
                            {R"("a":"4,5E+11")", "!export that column as text"},
                            {R"("a":"1E+15")", "!damaged key"},
                            {R"("a":1.23457E+15)", "1.23457E+15"},
                            {R"("a":"1.5E+03")", "1.5E+03"},
                            {R"("a":"12E+15")", "12E+15"}});
  expect_results(R"(key: {path: a, regex: '(\d+)'})", {{R"("a":"1.23457E+15")", "!spreadsheet"}});
  expect_results("key: k, id: a", {{R"("a":"1.23457E+15")", "!damaged id"}});
}

TEST(Refinements, MapAndFillIn) {
  expect_field("{path: a, case: upper, map: {buy: SELL, SELL: BUY, n/a: null, x: 'null'}}",
               {{R"("a":"Buy")", "SELL"},
                {R"("a":"sell")", "BUY"},
                {R"("a":"hold")", "HOLD"},
                {R"("a":"N/A")", "~"},
                {R"("a":"x")", "null"},
                {"", "~"}});
  expect_field("{path: a, regex: '#(.)', default: none}", {{"", "none"},
                                                           {R"("a":null)", "none"},
                                                           {R"("a":" ")", "none"},
                                                           {R"("a":"b")", "none"},
                                                           {R"("a":"#b")", "b"}});
  expect_field("{path: 'l[*].d', default: 0}", {{R"("l":[{"d":2},{},{"d":3}])", "5"}, {"", "0"}});
}

TEST(Refinements, ReadMinorUnits) {
  const auto of = [](std::string_view code) { return fmt::format(R"("a":1050,"c":"{}")", code); };
  expect_field("{path: a, minor_units: c, exponents: {isk: 2, BTC: 8}}",
               {{of("usd"), "10.50"},
                {of("JPY"), "1050"},
                {of("KWD"), "1.050"},
                {of("IQD"), "1.050"},
                {of("CLF"), "0.1050"},
                {of("ISK"), "10.50"},
                {of("btc"), "0.00001050"},
                {of("XAU"), "!give it one in exponents"},
                {of("US"), "!no minor unit"},
                {R"("a":1)", "!the currency of 'a' is absent"},
                {R"("a":"-5","c":"EUR")", "-0.05"},
                {R"("a":10.00,"c":"EUR")", "!a whole number"},
                {R"("a":"n/a","c":"EUR")", "!a whole number"},
                {R"("a":null)", "~"}});
  expect_field("{path: a, minor_units: KWD}", {{R"("a":1)", "0.001"}});
  expect_field("{path: a, minor_units: {path: ALL, default: JPY}}",
               {{R"("a":1)", "1"}, {R"("a":1,"ALL":"EUR")", "0.01"}});
  expect_field("{sum: [a, b], minor_units: 2}", {{R"("a":1,"b":2)", "0.03"}});
  expect_field("{product: [{path: 'l[*].a', minor_units: 'l[*].c'}, 'l[*].n']}",
               {{R"("l":[{"a":150,"c":"EUR","n":2},{"a":1,"c":"JPY","n":3}])", "6.00"}});
}

TEST(Refinements, ReadBase64Decimals) {
  expect_field("{path: a, base64_decimal: 2}",
               {{R"("a":"MDk=")", "123.45"},
                {R"("a":"z8c=")", "-123.45"},
                {R"("a":"AIA=")", "1.28"},
                {R"("a":"gA==")", "-1.28"},
                {R"("a":{"scale":3,"value":"MDk="})", "12.345"},
                {R"("a":{"scale":-2,"value":"AQ=="})", "100"},
                {R"("a":12.5)", "12.5"},
                {R"("a":null)", "~"},
                {R"("a":"12.50")", "!in base64"},
                {R"("a":"MDk")", "!in base64"},
                {R"("a":{"value":"MDk="})", "!in base64"},
                {R"("a":"SztMqFqGxHoJiiI//////w==")", std::string(36, '9') + ".99"},
                {R"("a":"SztMqFqGxHoJiiJAAAAAAA==")", "!38 digits"},
                {R"("a":"gAAAAAAAAAAAAAAAAAAAAA==")", "!38 digits"},
                {R"("a":"AQAAAAAAAAAAAAAAAAAAAAE=")", "!38 digits"}});
  expect_field("{path: a, base64_decimal: variable}", {{R"("a":"MDk=")", "!without a scale"}});
  expect_field("{path: '$message.l[*]', base64_decimal: 1}", {{R"("l":["AQ==","Ag=="])", "0.3"}});
  expect_field("{path: 'l[*]', base64_decimal: 1}", {{R"("l":["AQ==","Ag=="])", "0.3"}});

  std::mt19937_64 random(1);
  for (int round = 0; round < 2000; ++round) {
    const __int128 units = static_cast<std::int64_t>(random()) >> (random() % 64);
    std::string bytes;
    for (auto shift = static_cast<int>(8 + random() % 8) * 8; shift >= 0; shift -= 8) {
      bytes += static_cast<char>(units >> shift);
    }
    const auto number = read_base64_decimal(absl::Base64Escape(bytes), 4);
    ASSERT_EQ(number.value().text(), (Decimal{units, 4}.text()));
  }
}

TEST(Refinements, ReadMoneyWhereADecimalIsRead) {
  Cases cases = {{R"("a":{"currencyCode":"USD","units":"12","nanos":750000000})", "12.75"},
                 {R"("a":{"units":-1,"nanos":-1})", "-1.000000001"},
                 {R"("a":{"nanos":-500000000})", "-0.5"},
                 {R"("a":{"currency_code":"USD"})", "0"}};
  for (const std::string other :
       {"{}", R"({"units":1,"nanos":-1})", R"({"nanos":1000000000})", R"({"units":1.5})",
        R"({"units":1,"scale":2})", R"({"units":1050,"currency":"USD"})"}) {
    cases.emplace_back(R"("a":)" + other, other);
  }
  expect_field("a", cases, FieldType::kDecimal);
  expect_field("{sum: ['l[*].p', a]}",
               {{R"("l":[{"p":{"units":1}},{"p":{"nanos":250000000}}],"a":{"units":2})", "3.25"}});
  // Compared as text, its currency must count.
  expect_field("a",
               {{R"("a":{"units":1,"currencyCode":"X"})", R"({"units":1,"currencyCode":"X"})"}});
}

TEST(Refinements, RefuseMistakes) {
  const auto field = [](std::string_view text) {
    return fmt::format("fields: {{f: {{{}}}}}", text);
  };
  expect_refused({{field("case: upper"), "exactly one of path"},
                  {field("path: a, case: title"), "upper or lower"},
                  {field("path: a, regex: '('"), "not a regular expression"},
                  {field("path: a, regex: a"), "parentheses"},
                  {field("path: a, case: upper, map: {a: b, A: c}"), "mapped twice"},
                  {field("path: a, exponents: {ISK: 2}"), "needs minor_units"},
                  {field("path: a, minor_units: 0.01"), "number of digits"},
                  {field("path: a, minor_units: 'l[*].c'"), "outside any array"},
                  {field("path: a, base64_decimal: true"), "or variable"},
                  {field("path: a, base64_decimal: 2, case: lower"), "spoil base64"},
                  {field("sum: [a, b], base64_decimal: 2"), "cannot read a total"},
                  {field("first: ['l[*]'], regex: '(.)'"), "cannot read a total"},
                  {field("sum: [a, b], negative: DR"), "cannot read a total"},
                  {field("debit: a"), "debit and credit together"},
                  {field("path: a, debit: b, credit: c"), "exactly one of path"},
                  {field("debit: a, credit: b, nulls: ['-']"), "give them to each"},
                  {field("path: a, sign: b"), "\"negative\" is missing"},
                  {field("path: a, negative: D, positive: [C, d]"), "negative too"},
                  {field("path: a, sign: 'l[*].s', negative: D"), "outside any array"},
                  {field("path: a, negative: DR, as: date"), "remove one"},
                  {field("path: a, day_in: Berlin"), "unknown time zone"},
                  {field("path: a, time_format: days"), "unix_days"}});
}

TEST(Refinements, TellReadersWhatIsTypedAndWhatMayBeLacking) {
  Source source = stored_source(
      "key: k, where: {n: {min: 1}, t: {max: 2026-01-01}, p: {prefix: x}}, fields: {"
      "a: {path: a, minor_units: c}, b: {path: b, base64_decimal: 2}, d: {path: d, default: 0}, "
      "e: {path: e, regex: '(.)', minor_units: 2}}");
  for (recon::Field& field : source.fields) field.type = FieldType::kDecimal;
  const Extractor extractor(source, Reading::kFiles);
  std::vector<std::string> typed;
  for (const auto& [node, type, maps, part, days] : extractor.uses()) {
    if (type == FieldType::kText || part) continue;
    typed.push_back(extractor.trie().node(node).path + (type == FieldType::kTime ? " time" : ""));
  }
  EXPECT_THAT(typed, ElementsAre("a", "d", "n", "t time"));
  const auto without = [&](std::string_view name) {
    return extractor.first_lacking([name](const Path& path) { return path.name != name; });
  };
  EXPECT_EQ(without("d"), std::nullopt);
  EXPECT_EQ(without("c"), "c");
}

TEST(DeltaExtraction, TellsAbsentFromNull) {
  expect_results(
      "key: k, expect: latest, delta: true, deleted: {op: d}, fields: {a: {path: a, default: x}, "
      "b: o.b, c: {first: [c, 0]}, s: {sum: [p, {path: q, default: 0}, 1]}, l: 'l[*]'}",
      {{"", "1|~|~|~|~|~ absent=0,1,2,3,4"},
       {R"("a":null,"o":{},"c":null)", "1|x|~|0|~|~ absent=1,3,4"},
       {R"("o":null,"p":1,"q":null,"l":[])", "1|~|~|~|2|0 absent=0,2"},
       {R"("a":"","o":{"b":""},"c":3,"p":null,"q":1,"l":null)", "1|x||3|~|~"},
       {R"("p":1)", "!only some terms of 'sum("},
       {R"("p":1,"op":"d")", "1 deleted|~|~|~|2|~ absent=0,1,2,4"}});
}

TEST(DeltaExtraction, TakesAnEmptyCellAsAbsent) {
  const Extractor extractor(
      stored_source("key: k, expect: latest, delta: true, fields: {a: a, b: b}"), Reading::kFiles);
  Extraction out;
  ASSERT_TRUE(extractor.begin("1,,2", out));
  ASSERT_EQ(CsvReader(extractor, {"k", "a", "b"}, {}).read("1,,2", out), CsvReader::Result::kRead);
  extractor.finish(out);
  EXPECT_EQ(shown_with_absent(out), "1|~|2 absent=0");

  const Source source = stored_source("key: k, expect: latest, delta: true, fields: {a: a, b: b}");
  std::string sent;
  for_each_message(TempDir().write("d.csv", "k,a,b\n1,,2\n"), source,
                   [&](std::string_view body, std::uint64_t /*line*/) { sent = body; });
  EXPECT_EQ(read(source, sent), "1|~|2 absent=0");
}

TEST(ExpressionChanges, CountMeaningAndNotOrder) {
  const auto differences = [](std::string_view before, std::string_view after) {
    return rule_differences(*rule_with_source(before), *rule_with_source(after));
  };
  EXPECT_THAT(differences("key: {path: k}, where: {a: {min: 1, not: [x, {prefix: p}, y]}, b: 1}",
                          "key: k, where: {b: 1, a: {not: [{prefix: p}, y, x], min: 1}}"),
              IsEmpty());
  EXPECT_THAT(differences("key: k, where: {a: {min: 1}}", "key: k, where: {a: {min: 2}}"),
              ElementsAre(R"(sources.s.where.a.min: "1", now "2")"));
  EXPECT_THAT(differences("key: {path: k, case: upper}", "key: {path: k, case: lower}"),
              ElementsAre(HasSubstr("case: lower")));
  const auto schema = [](int most) {
    return fmt::format("key: k, json_schema: {{title: {}, maximum: {}}}", std::string(999, 't'),
                       most);
  };
  EXPECT_THAT(differences(schema(1), schema(2)),
              ElementsAre(AllOf(HasSubstr(":2}"), testing::SizeIs(testing::Lt(300)))));
}

}  // namespace
}  // namespace recon::test::expressions
