import csv
import io
import json
import os
import sys

import pytest

from mien.cli.output import Output, prepare_streams, tell

LATIN = os.fsdecode(b"caf\xe9.jpg")


class Terminal(io.BytesIO):
    def isatty(self):
        return True


def printed(monkeypatch, text, form="table", kind=io.BytesIO, encoding="cp1252"):
    """The bytes on stdout and on stderr, on a system with this encoding."""
    streams = [io.TextIOWrapper(kind(), encoding, write_through=True) for _ in range(2)]
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", streams[0])
        patch.setattr(sys, "stderr", streams[1])
        prepare_streams()
        with Output(form == "json", form == "csv", ["path"]) as output:
            output.write({"path": text})
        tell(text)
    return [stream.buffer.getvalue() for stream in streams]


@pytest.mark.parametrize("form", ["table", "csv"])
def test_redirected_output_is_utf_8_whatever_the_code_page(monkeypatch, form):
    out, err = printed(monkeypatch, "Zoë 李", form)
    assert (out.decode(), err.decode()) == ("path\nZoë 李\n", "mien: Zoë 李\n")


def test_a_path_that_is_not_utf_8_can_be_opened(monkeypatch):
    for form in ("table", "csv"):
        assert printed(monkeypatch, LATIN, form) == [
            b"path\ncaf\xe9.jpg\n",
            b"mien: caf\\xe9.jpg\n",
        ]
    assert json.loads(printed(monkeypatch, LATIN, "json")[0]) == {"path": LATIN}
    assert (
        printed(monkeypatch, LATIN, kind=Terminal, encoding="utf-8")[0] == b"path\ncaf\\xe9.jpg\n"
    )


def test_csv_passes_no_terminal_escapes(monkeypatch):
    out, _ = printed(monkeypatch, '=a\x1b[2J\x9b\r\u202e,"b"\nc', "csv")
    assert list(csv.reader(io.StringIO(out.decode())))[1] == ['\'=a\\x1b[2J\\x9b\\r\\u202e,"b"\nc']
