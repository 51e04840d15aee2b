#!/usr/bin/python3
"""Business days end where Python's zoneinfo says that they do."""

import json
import os
import random
import subprocess
import tempfile
import unittest
from datetime import date, datetime, time, timedelta, timezone
from pathlib import Path
from zoneinfo import ZoneInfo

RECON = os.environ.get("RECON_BINARY", str(Path(__file__).resolve().parents[2] / "build/recon"))
DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
DAY = timedelta(days=1)
# Some change their clocks at midnight, or by half an hour.
ZONES = ["Europe/Berlin", "America/New_York", "America/Santiago", "America/Havana",
         "Australia/Lord_Howe", "Pacific/Auckland", "Africa/Cairo", "Asia/Kathmandu",
         "Pacific/Kiritimati", "Pacific/Pago_Pago"]


def deadline(start, days, zone, cutoff, is_closed):
    local = start.astimezone(zone)
    day = local.date() + DAY * (cutoff is not None and local.time() >= cutoff)
    for step in range(days + 1):
        day += DAY * (step > 0)
        while is_closed(day):
            day += DAY
    return datetime.combine(day + DAY, time(), zone).astimezone(timezone.utc)


def match(rule, files):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rule.yaml").write_text(json.dumps({"reconciliations": {"main": rule}}))
        for name, text in files.items():
            Path(folder, name).write_bytes(text.encode())
        return subprocess.run(
            [RECON, "match", "-c", "rule.yaml", "a=a.csv", "b=b.csv", "--all", "--format", "jsonl"],
            cwd=folder, capture_output=True, text=True, check=False)


def deadlines(starts, within, calendar, files=None):
    side = {"key": "id", "time": "at"}
    rows = "".join(f"{i},{start.isoformat()}\n" for i, start in enumerate(starts))
    done = match({"within": within, "calendar": calendar, "sources": {"a": side, "b": side}},
                 {"a.csv": "id,at\n" + rows, "b.csv": "id,at\n", **(files or {})})
    found = {int(each["key"]): datetime.fromisoformat(each["deadline"])
             for each in map(json.loads, done.stdout.splitlines())}
    return [found[i] for i in sorted(found)] or done.stderr


def icalendar(*events):
    return "\ufeffBEGIN:VCALENDAR\r\n" + "".join(
        f"BEGIN:VEVENT\r\n{event}\r\nEND:VEVENT\r\n" for event in events) + "END:VCALENDAR\r\n"


class BusinessDays(unittest.TestCase):
    def test_deadlines_agree_with_zoneinfo(self):
        for seed in range(40):
            chance = random.Random(seed)
            zone = ZoneInfo(ZONES[seed % len(ZONES)])
            first = datetime(chance.choice([2019, 2026, 2037, 2061]), 1, 1, tzinfo=timezone.utc)
            weekend = chance.choice([[5, 6], [4, 5], [6], []])
            cutoff = chance.choice([None, time(16), time(0, 30), time(23, 30)])
            holidays = {first.date() + DAY * (start + i)
                        for start in chance.sample(range(730), 12)
                        for i in range(chance.randint(1, 9))}
            days = chance.choice([0, 1, 2, 5, 30])
            starts = [first + timedelta(minutes=15 * chance.randrange(730 * 96),
                                        seconds=-chance.randrange(2)) for _ in range(3000)]
            calendar = {"timezone": zone.key, "weekend": [DAYS[day] for day in weekend],
                        "holidays": [str(day) for day in holidays],
                        **({"cutoff": f"{cutoff:%H:%M}"} if cutoff else {})}
            wanted = [deadline(start, days, zone, cutoff,
                               lambda day: day.weekday() in weekend or day in holidays)
                      for start in starts]
            found = deadlines(starts, f"{days}bd", calendar)
            self.assertEqual(len(found), len(wanted), found)
            wrong = [each for each in zip(starts, found, wanted) if each[1] != each[2]]
            self.assertEqual(wrong[:3], [], f"seed {seed}")

    def test_an_icalendar_file_gives_its_days(self):
        text = icalendar(
            "DTSTART;VALUE=DATE:20201225\r\nDTEND;VALUE=DATE:20201227\r\nRRULE:FREQ=YEA\r\n RLY",
            "DTSTART;VALUE=DATE:20201126\r\nRRULE:FREQ=YEARLY;BYMONTH=11;BYDAY=4TH\r\n"
            "EXDATE;VALUE=DATE:20271125",
            "DTSTART:20250526T000000\r\nRRULE:FREQ=YEARLY;BYDAY=-1MO;BYMONTH=5;COUNT=2",
            "DTSTART;VALUE=DATE:20260403\r\nDURATION:P1D\r\n"
            "BEGIN:VALARM\r\nDURATION:PT5M\r\nEND:VALARM",
            "DTSTART;VALUE=DATE:20260406\r\nSTATUS:CANCELLED")
        starts = [datetime(2026, 1, 1, tzinfo=timezone.utc) + DAY * i for i in range(730)]
        found = deadlines(starts, "0bd", {"weekend": [], "holidays": "h.ics"}, {"h.ics": text})
        self.assertEqual([start.date() for start, end in zip(starts, found) if end != start + DAY],
                         [date(2026, 4, 3), date(2026, 5, 25), date(2026, 11, 26),
                          date(2026, 12, 25), date(2026, 12, 26), date(2027, 12, 25),
                          date(2027, 12, 26)])

    def test_a_yearly_holiday_does_not_prolong_the_listed_ones(self):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "h.ics").write_text(
                icalendar("DTSTART:20201225\r\nRRULE:FREQ=YEARLY", "DTSTART:20210402"), "utf-8")
            Path(folder, "r.yaml").write_text("reconciliations: {r: {calendar: {holidays: h.ics}, "
                                              "sources: {a: {key: k}, b: {key: k}}}}")
            self.assertIn("lacks holidays after 2021", subprocess.check_output(
                [RECON, "check", "-c", "r.yaml"], cwd=folder, text=True))

    def test_what_could_hide_a_holiday_is_refused(self):
        for text, cause in [(icalendar("DTSTART:20260101\r\nRRULE:FREQ=MONTHLY"), "list those"),
                            (icalendar("DTSTART:20251231T230000Z"), "not of whole days"),
                            (icalendar("DTSTART:20260230"), "is no date"),
                            (icalendar("DTSTART:20260101")[:-8], "cut short")]:
            self.assertIn(cause, deadlines([], "1bd", {"holidays": "h.ics"}, {"h.ics": text}))

    def test_near_counts_business_days(self):
        side = {"id": "id", "fields": {"date": "date", "amount": "amount"}}
        done = match({"calendar": {"timezone": "America/New_York", "holidays": ["2026-04-03"]},
                      "sources": {"a": side, "b": side}, "compare": {"amount": "decimal"},
                      "pair": [{"same": "amount", "near": {"date": [0, "1bd"]}}]},
                     {"a.csv": "id,date,amount\nx,2026-04-02,1\ny,2026-04-07,2\nz,2026-04-07,3\n",
                      "b.csv": "id,date,amount\nx,2026-04-06,1\ny,2026-04-09,2\n"
                               "z,2026-04-09T02:00:00Z,3\n"})
        self.assertEqual(sorted(each["key"] for each in map(json.loads, done.stdout.splitlines())
                                if each["status"] != "matched"), ["a:y", "b:y"], done.stderr)


if __name__ == "__main__":
    unittest.main()
