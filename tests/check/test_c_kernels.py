import subprocess
import sys
from pathlib import Path

import pytest
from commands import check_json, refusal, write

import conv_spec
from conv_spec.targets.c_header import HEADER, header_text

LOOP = "for (long i = 0; i < count; i++) out[i] = x[i] > 0 ? x[i] : 0;"


def relu(body, name="relu.c", before=""):
    return write(
        name,
        f'#include <stdlib.h>\n#include "conv_spec.h"\n{before}\n'
        "int conv_spec_relu(const conv_spec_relu_params *p, const float *x, float *out) {\n"
        "    long count = (long)p->batch * p->height * p->width * p->channels;\n"
        f"    {body}\n    return CONV_SPEC_OK;\n}}\n",
    )


def test_the_shipped_header_is_the_op_tables():
    assert HEADER.read_text() == header_text()


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (LOOP.replace("i < count", "i < count / 4 * 4"), "never written"),
        (LOOP + "out[count] = 0;", "past the end"),
        (LOOP + "out[-1] = 0;", "before the start"),
        (LOOP + "((float *)x)[0] = 77;", "changed its input x"),
        (LOOP.replace("out[i] =", "out[i] +="), "read before being set"),
    ],
)
def test_memory_faults(body, words):
    report = conv_spec.check(relu(body), seed=0, examples=60)
    assert report.findings[0].kind == "memory"
    assert words in report.findings[0].message


def test_a_read_past_the_input_hits_a_guard_page():
    report = conv_spec.check(
        relu(LOOP + "(void)((volatile float *)x)[count];"), seed=0, examples=200
    )
    assert {finding.kind for finding in report.findings} == {"crash"}


def test_sanitizers_see_a_private_buffer_overrun():
    source = relu(LOOP + "volatile char *own = malloc(p->channels); own[3] = 1; free((void *)own);")
    assert conv_spec.check(source, seed=0, examples=40).ok
    (finding,) = conv_spec.check(source, seed=0, examples=40, sanitize=True).findings
    assert finding.when == "channels<4"
    assert "AddressSanitizer" in finding.message or "runtime error" in finding.message


def test_a_stale_buffer_is_a_history():
    body = (
        LOOP
        + "static int last; if (last == p->channels && last > 2) out[0] += 1; last = p->channels;"
    )
    (finding,) = conv_spec.check(relu(body), seed=0, examples=200).findings
    assert (finding.kind, len(finding.case.calls)) == ("history", 2)


def test_include_folders_macros_flags_and_several_sources():
    Path("inc").mkdir()
    write("inc/floor.h", "float floor_of(void);")
    write("floor.c", "float floor_of(void) { return FLOOR + OTHER; }")
    source = relu(LOOP.replace(": 0", ": floor_of()"), before='#include "floor.h"')
    words = [source, "floor.c", "-Iinc", "--cflags=-O1 -DOTHER=0", "--examples=40"]
    assert check_json(*words, "-DFLOOR=0", status=0)["ok"]
    assert not check_json(*words, "-D", "FLOOR=1", status=1)["ok"]


def test_cpp_and_a_ready_made_library():
    source = relu(LOOP, "relu.cpp", before="#include <vector>\nstd::vector<int> kept(3);")
    assert conv_spec.check(source, examples=40).ok
    build = ["c++", "-shared", "-fPIC", f"-I{HEADER.parent}", source, "-o", "librelu.so"]
    subprocess.run(build, check=True)
    assert conv_spec.check("librelu.so", examples=40).ok


def test_cc_is_honoured(monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    assert "no-such-compiler" in refusal("check", relu(LOOP))


def test_unsupported_skips_and_any_other_status_fails():
    skipping = relu("if (p->batch > 1) return CONV_SPEC_UNSUPPORTED;" + LOOP)
    report = conv_spec.check(skipping, seed=0, examples=60)
    assert report.ok
    assert report.ops["relu"].skipped > 0
    (finding,) = conv_spec.check(relu("if (p->batch > 1) return 5;" + LOOP), examples=60).findings
    assert (finding.kind, finding.when) == ("raises", "batch>1")


def test_the_standalone_test_fails_until_the_kernel_is_mended():
    conv_spec.check(relu(LOOP + "out[0] += p->channels > 2;"), seed=0, examples=60)
    (test,) = Path(".conv-spec/findings").glob("test_*.py")
    assert b"AssertionError" in subprocess.run([sys.executable, test], capture_output=True).stderr
    relu(LOOP)
    assert subprocess.run([sys.executable, test]).returncode == 0


def test_a_compile_error_is_shown():
    assert "undeclared" in refusal("check", relu("no_such_name = 1;"))


def test_a_file_with_no_entry_point():
    assert "conv-spec init c" in refusal("check", write("empty.c", "int unrelated;"))
