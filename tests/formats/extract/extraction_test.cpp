#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <random>

#include "base/error.h"
#include "formats/extract/decoder.h"
#include "formats/extract/path.h"
#include "formats/json/reader.h"
#include "tests/formats/extraction_fixture.h"
#include "tests/support/files.h"

namespace recon::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;
using testing::ThrowsMessage;

std::string extract(const Extractor& extractor, const std::string& json) {
  // Padding that would complete many a broken text, if it were read.
  const std::string padded = json + "\"}" + std::string(kPayloadPadding, '}');
  const std::string_view text(padded.data(), json.size());
  Extraction out;
  if (extractor.begin(text, out) && read_json(text, extractor.trie(), out.captures, out.reason)) {
    extractor.finish(out);
  }
  return shown(out);
}

std::string extract(std::string_view settings, const std::string& json) {
  return extract(Extractor(rule_with_source(settings)->sources[0], Reading::kFiles), json);
}

// The value of one field in an object with these members.
std::string field(std::string_view expression, std::string_view members) {
  const std::string text = extract(fmt::format("key: k, fields: {{f: {}}}", expression),
                                   fmt::format(R"({{"k":1,{}}})", members));
  return text.starts_with("1|") ? text.substr(2) : text;
}

TEST(Path, IsStepsOrElseOneName) {
  EXPECT_EQ(parse_path("a[0].b").steps.size(), 3U);
  EXPECT_TRUE(parse_path("lines[*].price").has_wildcard());
  for (const char* name : {"Amount [EUR]", "No.", "a..b", ".a", "Total (net)", "$price", "a[0"}) {
    EXPECT_EQ(parse_path(name).steps, std::vector{PathStep{.name = name}}) << name;
  }
  for (const char* wrong : {"", "$header", "$header.", "$subject.0", "$subject.x"}) {
    EXPECT_THROW(parse_path(wrong), Error) << wrong;
  }
}

TEST(Extraction, FollowsPaths) {
  EXPECT_EQ(field("a.b", R"("b":0,"a":{"x":{"b":1},"b":2})"), "2");
  EXPECT_EQ(field(R"("a[1].b")", R"("a":[{"b":1},{"b":2}])"), "2");
  EXPECT_EQ(field(R"("a[2]")", R"("a":[1,2])"), "~");
  EXPECT_EQ(field("a.b", R"("a":7)"), "~");
  EXPECT_EQ(field("total", R"("t\u006ftal":3)"), "3");
  EXPECT_EQ(extract(R"(key: "[1]")", R"(["a","b"])"), "b");
}

TEST(Extraction, PrefersAMemberNamedLikeTheWholePath) {
  EXPECT_EQ(field("a.b", R"("a":{"b":1},"a.b":2)"), "2");
  EXPECT_EQ(field(R"("a[*].b")", R"("a[*].b":"5")"), "5");
}

TEST(Extraction, KeepsValuesAsWritten) {
  EXPECT_EQ(extract("key: k", R"({"k":12345678901234567890123,"x":1e400})"),
            "12345678901234567890123");
  EXPECT_EQ(field("a", R"("a": 10.50 )"), "10.50");
  EXPECT_EQ(field("a", R"("a":" x " )"), " x ");
  EXPECT_EQ(field("a", R"("a":false)"), "false");
  EXPECT_EQ(field("a", R"("a":null)"), "~");
  EXPECT_EQ(field("a", R"("a":"\"\\\/\n\u0041\u00e9\u20ac\ud83d\ude00")"), "\"\\/\nAé€😀");
  EXPECT_EQ(field("a", "\"a\": { \"b c\" : [ 1.0 ,\n \"x y\" ] } "), R"({"b c":[1.0,"x y"]})");
}

TEST(Extraction, AddsAndMultiplies) {
  EXPECT_EQ(field("{sum: [a, b, -1]}", R"("a":0.1,"b":"0.20")"), "-0.70");
  EXPECT_EQ(field("{product: [{sum: [a, b]}, 0.01]}", R"("a":1000,"b":50)"), "10.50");
  EXPECT_EQ(field("{sum: [a, b]}", R"("a":1)"), "~");
  EXPECT_EQ(field("{sum: [a, b]}", R"("a":1,"b":" ")"), "~");
  EXPECT_EQ(field("{sum: [a, b]}", R"("a":null,"b":"n/a")"), "n/a");
  EXPECT_EQ(field("{product: [a, a]}", R"("a":1e30)"), "overflow");
  EXPECT_EQ(field("{first: [a, b, c, d, e]}", R"("b":null,"c":"","d":0,"e":1)"), "0");
}

TEST(Extraction, AddsUpArrays) {
  const auto* price = R"("l[*].p")";
  EXPECT_EQ(field(price, R"("l":[{"p":1.5},{"p":"2.25"}])"), "3.75");
  EXPECT_EQ(field(price, R"("l":[])"), "0");
  EXPECT_EQ(field(price, R"("l":[{"p":1},{}])"), "~");
  EXPECT_EQ(field(price, R"("l":{"p":1})"), "~");
  EXPECT_EQ(field(R"("l[*]")", R"("l":[1,{"a":2}])"), R"({"a":2})");
  EXPECT_EQ(field(R"("l[*].t[*]")", R"("l":[{"t":[1,2]},{"t":[]},{"t":[4]}])"), "7");
  EXPECT_EQ(field(R"({sum: ["l[*].p", "l[0].p", "m[*]"]})", R"("l":[{"p":1},{"p":2}],"m":[10])"),
            "14");
}

TEST(Extraction, MultipliesLineByLine) {
  const auto* lines = R"("l":[{"p":2,"q":3},{"q":10,"p":5}],"r":2)";
  EXPECT_EQ(field(R"({product: ["l[*].p", "l[*].q"]})", lines), "56");
  EXPECT_EQ(field(R"({product: ["l[*].p", {sum: ["l[*].q", 1]}, r]})", lines), "126");
  EXPECT_EQ(field(R"({product: ["l[*].p", r]})", lines), "14");
  EXPECT_THAT([&] { field(R"({product: ["l[*].p", "m[*].q"]})", lines); },
              ThrowsMessage<Error>(HasSubstr("different arrays")));
}

TEST(Extraction, ReadsKeys) {
  EXPECT_EQ(extract("key: k", R"({"k":" 042 "})"), "042");
  EXPECT_EQ(extract("key: [a, b]", R"({"a":"x\"","b":42})"), R"(["x\"","42"])");
  EXPECT_EQ(extract("key: {first: [a, b]}", R"({"a":" ","b":7})"), "7");
  EXPECT_EQ(extract("key: a.k", "{}"), "rejected: no key: 'a.k' is absent");
  EXPECT_EQ(extract("key: k", R"({"k":null})"), "rejected: no key: 'k' is null");
  EXPECT_EQ(extract("key: [a, b]", R"({"a":1,"b":" "})"),
            "rejected: no key: 'b' is empty; to allow that, set `may_be_empty: true` beside that "
            "part's `path`");
  for (const char* json : {R"({"k":true})", R"({"k":{}})", R"({"k":[1]})"}) {
    EXPECT_THAT(extract("key: k", json), HasSubstr("neither text nor a number: 'k'"));
  }
}

TEST(Extraction, LimitsKeysAndIds) {
  const std::string longest(kMaxKeyBytes, 'x');
  EXPECT_EQ(extract("key: k", R"({"k":")" + longest + R"("})"), longest);
  EXPECT_THAT(extract("key: k", R"({"k":"x)" + longest + R"("})"), HasSubstr("key too long"));
  EXPECT_THAT(extract("key: [k, k]", R"({"k":")" + longest.substr(2000) + R"("})"),
              HasSubstr("key too long"));
  EXPECT_THAT(extract("key: k, id: i", R"({"k":1,"i":"x)" + longest + R"("})"),
              HasSubstr("id too long: 'i'"));
}

TEST(Extraction, ReadsTheOtherSettings) {
  const auto* many = "key: k, expect: many, id: i, item: t, order_by: o";
  EXPECT_EQ(extract(many, R"({"k":1,"i":" a ","t":2,"o":"2026-01-01"})"),
            "1 id=a item=2 order=2026-01-01");
  EXPECT_EQ(extract(many, R"({"k":1,"i":"","t":null})"), "1");
  EXPECT_EQ(extract(many, R"({"k":1,"o":"soon"})"),
            R"(rejected: order_by is neither a number nor a time: 'o' is "soon")");
  const auto* latest = "key: k, expect: latest, deleted: {gone: true}";
  EXPECT_EQ(extract(latest, R"({"k":1,"gone":true})"), "1 deleted");
  EXPECT_EQ(extract(latest, R"({"k":1})"), "1");
  EXPECT_EQ(extract("key: k, time: t", R"({"k":1})"), "rejected: unreadable time: 't' is absent");
}

TEST(Extraction, FiltersBeforeReadingTheKey) {
  const auto* source = "key: k, where: {type: [a, b], n: 2}";
  EXPECT_EQ(extract(source, R"({"type":"b","n":"2","k":1})"), "1");
  EXPECT_EQ(extract(source, R"({"type":"b","n":2.0,"k":1})"), "filtered");
  EXPECT_EQ(extract(source, R"({"n":2})"), "filtered");
  EXPECT_EQ(extract(source, "42"), "rejected: not a JSON object");
}

TEST(Extraction, RejectsMalformedJsonAlsoWhereItIsNotRead) {
  for (const std::string value :
       {"01",        "1.",     ".5",      "-",         "+1",        "1e",          "1e+",
        "0x1",       "NaN",    "tru",     "truex",     "nul",       "'a'",         "[1,]",
        "[,1]",      "[1 2]",  "[1}",     "{]",        "{1:2}",     R"({"a"})",    R"({"a":})",
        "[",         "",       R"("a"b)", R"("a""b")", R"(1"a")",   R"("\x")",     R"("\u12g4")",
        R"("\u12")", "\"\t\"", R"("a)",   "1\f",       "\"a\"\x1a", R"({"a":1,})", R"("a"\")"}) {
    EXPECT_THAT(extract("key: k", R"({"k":1,"x":)" + value + "}"),
                StartsWith("rejected: not valid JSON"))
        << value;
  }
}

TEST(Extraction, SaysWhatIsMalformedAndWhere) {
  const auto reason = [](const std::string& json) { return extract("key: k", json).substr(10); };
  EXPECT_EQ(reason(""), "the message is empty");
  EXPECT_EQ(reason(" \n"), "the message is empty");
  EXPECT_EQ(reason("garbage"), "not valid JSON: expected a value at byte 1");
  EXPECT_EQ(reason(R"({"k":1} x)"), "not valid JSON: expected nothing more at byte 9");
  EXPECT_EQ(reason(R"({"k":1)"), "not valid JSON: it ends where ',' or '}' is expected");
  EXPECT_EQ(reason(R"({"k":"a)"), "not valid JSON: it ends inside a string");
  EXPECT_EQ(reason("{\"k\":1,\"x\":\"\xC0\xAF\"}"), "not valid UTF-8");
  EXPECT_EQ(reason(R"([{"k":1}])"), "not a JSON object");
}

TEST(Extraction, RejectsAnAmbiguityOnlyWhereItIsRead) {
  EXPECT_EQ(field("a.b", R"("a":{"b":1},"a":{})"), "rejected: 'a' occurs twice in one object");
  EXPECT_EQ(field("a", R"("a":"\ud83d")"), "rejected: 'a' holds half of a surrogate pair");
  EXPECT_EQ(field("a", R"("a":2,"x":1,"x":"\ud83d","\udc00":0)"), "2");
}

TEST(Extraction, LimitsNesting) {
  const auto nested = [](std::size_t depth) {
    return field("a", R"("x":)" + std::string(depth, '[') + std::string(depth, ']'));
  };
  EXPECT_EQ(nested(kMaxJsonDepth - 1), "~");
  EXPECT_THAT(nested(kMaxJsonDepth), HasSubstr("nested more than 1024 deep"));
  EXPECT_THAT(nested(100'000), HasSubstr("nested more than 1024 deep"));
}

TEST(Extraction, AcceptsJustWhatAnotherParserDoes) {
  const std::string original =
      R"({"k":"a\n\u00e9", "a":{"b":[1,-0.5,{"c":null}],"d":true},"l":[{"p":2},{"p":"3"}],"é":[]})";
  const std::string alphabet = "{}[]:,\"\\ \n\f0-.+tu\xC3";
  const Extractor extractor(
      rule_with_source(R"(key: k, fields: {a: a.b, p: "l[*].p"})")->sources[0], Reading::kFiles);
  std::mt19937 random(1);
  int valid = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string json = original;
    for (auto edits = 1 + random() % 2; edits > 0; --edits) {
      const std::size_t at = random() % json.size();
      const std::size_t removed = random() % 3;
      const std::size_t added = random() % 2;
      json.replace(at, removed, added, alphabet[random() % alphabet.size()]);
    }
    const std::string result = extract(extractor, json);
    const bool is_valid = nlohmann::json::accept(json);
    ASSERT_EQ(!result.starts_with("rejected: not valid"), is_valid) << json << "\n" << result;
    ASSERT_NE(result, "rejected: not valid JSON") << "no cause was found in " << json;
    valid += static_cast<int>(is_valid);
  }
  EXPECT_GT(valid, 1000);
}

TEST(Extraction, AcceptsEachFileOfJsonTestSuiteAsAMember) {
  if (!shared_dir()) GTEST_SKIP() << "there is no ../shared";
  const auto samples = valid_json_samples();
  EXPECT_EQ(samples.size(), 95U);
  for (const auto& [name, value] : samples) {
    EXPECT_EQ(field("y", R"("x":)" + value + R"(,"y":2)"), "2") << name;
    const std::string text = field("x", R"("x":)" + value);
    const auto expected = nlohmann::json::parse(value);
    if (expected.is_string()) {
      EXPECT_EQ(text, expected.get<std::string>()) << name;
    } else {
      EXPECT_EQ(nlohmann::json::parse(text == "~" ? "null" : text), expected) << name;
    }
  }
}

}  // namespace
}  // namespace recon::test
