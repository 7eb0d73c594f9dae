"""A user's own corpus: `corpus add` and `corpus list`."""

import json
import os
import subprocess
import sys
from pathlib import Path

from corpus_support import command, small_case

from conv_spec.corpus import USER_CORPUS, add_cases, read_cases, write_cases

WRITER = """
import itertools, sys
from pathlib import Path
from corpus_support import small_case
from conv_spec.corpus import add_cases
for turn in itertools.islice(itertools.count(), int(sys.argv[3])):
    add_cases(Path(sys.argv[1]), [small_case(turn % 3, tags=[f"{sys.argv[2]}{turn}"])])
    print(turn, flush=True)
"""


def writer(folder, name, turns):
    paths = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    words = [sys.executable, "-c", WRITER, folder, name, str(turns)]
    return subprocess.Popen(words, env=os.environ | {"PYTHONPATH": paths}, stdout=subprocess.PIPE)


def tags_in(folder):
    return {tag for case in read_cases(folder) for tag in case.tags}


def test_parallel_writers_lose_nothing(tmp_path):
    for process in [writer(tmp_path, name, 60) for name in "abc"]:
        process.communicate()
    assert len(read_cases(tmp_path)) == 3
    assert tags_in(tmp_path) == {f"{name}{turn}" for name in "abc" for turn in range(60)}


def test_a_kill_loses_nothing_and_blocks_no_one(tmp_path):
    with writer(tmp_path, "a", 10**9) as process:
        finished = [int(process.stdout.readline()) for _ in range(25)]
        process.kill()
    add_cases(tmp_path, [small_case(tags=["after"])])
    assert tags_in(tmp_path) >= {"after", *[f"a{turn}" for turn in finished]}


def test_add_merges_duplicates_and_list_shows_them(tmp_path):
    write_cases(tmp_path / "finding.json", [case := small_case(tags=["first"])])
    assert "added to" in command("add", "finding.json", "--note", "ours\n", cwd=tmp_path).stdout
    assert "already" in command("add", "finding.json", "--tag", "second", cwd=tmp_path).stdout
    [kept] = read_cases(tmp_path / USER_CORPUS)
    assert (kept.id, kept.tags, kept.note) == (case.id, ("first", "second"), "ours\n")
    listed = json.loads(command("list", "--tag", "second", "--json", "-", cwd=tmp_path).stdout)
    assert [row["id"] for row in listed["cases"]] == [case.id]
    assert len(command("list", "--tag", "second", cwd=tmp_path).stdout.splitlines()) == 2


def test_one_bad_file_adds_nothing(tmp_path):
    write_cases(tmp_path / "good.json", [small_case()])
    (tmp_path / "bad.json").write_text((tmp_path / "good.json").read_text()[:99])
    done = command("add", "good.json", "bad.json", cwd=tmp_path)
    assert (done.returncode, "bad.json is cut short" in done.stderr) == (2, True)
    assert not (tmp_path / USER_CORPUS).exists()
