"""Presses Tab in a real bash.

usage: completion_test.py RECON
"""

import os
import re
import select
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

RECON = Path(sys.argv.pop(1)).resolve()
PATIENCE = 60
TAB, ALL_COMPLETIONS, SHOW_LINE = "\t", "\033*", "\030s"
STARTUP = r"""
source <("$RECON" completion bash)
bind -x '"\C-xs": printf "<<%s>>\n" "$READLINE_LINE"; READLINE_LINE='
echo '<<ready>>'
"""


def output_of(*arguments: str) -> str:
    return subprocess.check_output([str(RECON), *arguments], text=True)


class Bash(unittest.TestCase):
    def setUp(self) -> None:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "work/data").mkdir(parents=True)
        for name in ["rules.yaml", "orders of May.csv", "dates.csv"]:
            (folder / "work" / name).touch()
        (folder / "startup").write_text(STARTUP)
        self.terminal, other_end = os.openpty()
        self.addCleanup(os.close, self.terminal)
        bash = self.enterContext(subprocess.Popen(
            ["bash", "--rcfile", folder / "startup", "-i"], cwd=folder / "work",
            env={"RECON": str(RECON), "TERM": "dumb", "INPUTRC": os.devnull, "HOME": str(folder)},
            stdin=other_end, stdout=other_end, stderr=other_end, start_new_session=True))
        self.addCleanup(bash.kill)
        os.close(other_end)
        self.assertEqual(self.answer(), "ready")

    def answer(self) -> str:
        shown = ""
        while not (found := re.search(r"<<(.*)>>", shown)):
            self.assertTrue(select.select([self.terminal], [], [], PATIENCE)[0], shown)
            shown += os.read(self.terminal, 65536).decode()
        return found[1]

    def line_after(self, keys: str) -> str:
        os.write(self.terminal, f"recon {keys}{SHOW_LINE}".encode())
        return self.answer().removeprefix("recon ")

    def check(self, cases: dict[str, str]) -> None:
        """Each typed text, and what Tab adds to it."""
        for typed, added in cases.items():
            self.assertEqual(self.line_after(typed + TAB), typed + added)

    def test_offers_every_command_and_option_that_help_lists(self) -> None:
        commands = re.findall(r"(?m)^  (\w+)  +[A-Z]", output_of("--help"))
        self.assertIn("serve", commands)
        self.assertCountEqual(self.line_after(ALL_COMPLETIONS).split(),
                              [*commands, "help", "--help", "--version"])
        for command in commands:
            listed = re.findall(r"(?m)^  (?:-\w,)?(--[\w-]+)", output_of(command, "--help"))
            offered = self.line_after(f"{command} --{ALL_COMPLETIONS}").split()
            self.assertLessEqual({"--help", *listed}, set(offered), command)

    def test_completes_words(self) -> None:
        self.check({"ser": "ve ", "help rec": "", "help exp": "lain ", "completion z": "sh ",
                    "match --su": "mmary ", "serve --su": "", "match --format j": "sonl ",
                    "match --format=j": "sonl ", "report x --format h": "tml ",
                    "breaks x --status c": "onflict ", "match -- --su": ""})

    def test_completes_files_where_they_belong(self) -> None:
        self.check({"serve -c r": "ules.yaml ", "serve --config=r": "ules.yaml ",
                    "serve --data da": "ta/", "match --all r": "ules.yaml ",
                    "match -c rules.yaml orders=o": r"rders\ of\ May.csv ",
                    "send --nats nats://a:1 checkout orders r": "ules.yaml ",
                    "send --nats=nats://a:1 --json checkout orders r": "ules.yaml ",
                    "send checkout r": "", "match --key r": "", "status r": "", "serve r": ""})

    def test_refuses_another_shell(self) -> None:
        done = subprocess.run([RECON, "completion", "csh"], capture_output=True, check=False)
        self.assertEqual((done.returncode, done.stdout), (2, b""))
        self.assertIn(b"bash, zsh or fish", done.stderr)


if __name__ == "__main__":
    unittest.main()
